//! The timer families that a DoFn's methods name, and the calls to their `#[on_timer]` methods.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, Result, Signature, parse_quote};

use super::calls::Calls;
use super::methods::Methods;
use crate::handle::{Domain, Handle};
use crate::signature::{parameters, propagate, type_name};
use crate::supplies::{Scope, Supplies};

/// In the order of the binding.
#[derive(Default)]
pub struct Families(Vec<(String, Domain)>);

impl Families {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find(&self, name: &str) -> Option<(u32, Domain)> {
        (0..).zip(&self.0).find(|(_, (known, _))| known == name).map(|(position, (_, domain))| (position, *domain))
    }

    /// Gives the call to chain onto the SDK's `Signature`, if the family is new.
    pub fn declare(&mut self, handle: &Handle<'_>, domain: Domain, methods: &Methods) -> Result<Option<TokenStream>> {
        let name = handle.name()?;
        if let Some((_, known)) = self.find(&name) {
            return if known == domain { Ok(None) } else { Err(handle.differs_from_before(&name)) };
        }
        if methods.on_timer.iter().filter(|(timer, _)| timer.unraw() == name).count() != 1 {
            let message = format!("the timer needs exactly one method that is marked `#[on_timer({name})]`");
            return Err(Error::new_spanned(handle.parameter, message));
        }
        let declaration = match domain {
            Domain::Event => quote!(.timer::<::cofferdam_sdk::EventTime>(#name)),
            Domain::Processing => quote!(.timer::<::cofferdam_sdk::ProcessingTime>(#name)),
        };
        self.0.push((name, domain));
        Ok(Some(declaration))
    }

    /// What a method is passed for a family that has been declared. `firing` is a timer method's own domain.
    pub fn argument(
        &self,
        handle: &Handle<'_>,
        firing: Option<Domain>,
        supplies: &mut Supplies,
    ) -> Result<TokenStream> {
        let (family, domain) = self.find(&handle.name()?).expect("`Calls::new` declares every family");
        let event_time = match (domain, firing) {
            (Domain::Processing, _) => quote!(::core::option::Option::None),
            (Domain::Event, Some(Domain::Event)) => quote!(__row.time),
            (Domain::Event, _) => {
                supplies.param(&parse_quote!(::core::option::Option<::cofferdam_sdk::Timestamp>), Scope::Row)
            }
        };
        let ty = handle.ty();
        Ok(quote!(&mut <#ty>::new(#family, __index, #event_time)))
    }
}

impl Calls {
    /// The statements that fire the timers of `__bundle`, if the DoFn has any.
    pub fn timers(&mut self, methods: &[(Ident, Signature)]) -> Result<Option<TokenStream>> {
        if methods.is_empty() {
            return Ok(None);
        }
        let mut arms = TokenStream::new();
        for (timer, method) in methods {
            let Some((family, domain)) = self.families.find(&timer.unraw().to_string()) else {
                let message = format!("no method takes `{timer}: &mut EventTimer` or `{timer}: &mut ProcessingTimer`");
                return Err(Error::new_spanned(timer, message));
            };
            let mut arguments = Vec::new();
            for parameter in parameters(method)? {
                arguments.push(match type_name(&parameter.ty).as_deref() {
                    Some("Firing") => quote!(__row.firing()),
                    _ => self.argument(parameter, Scope::Row, Some(domain))?,
                });
            }
            let (name, family) = (&method.ident, family as i32);
            let call = propagate(method, quote!(Self::#name(__this, #(#arguments),*)));
            arms.extend(quote!(#family => { let () = #call; }));
        }
        let body = quote! {
            match __row.family {
                #arms
                _ => return ::core::result::Result::Err(__row.unknown_family()),
            }
        };
        Ok(Some(self.each_item(&quote!(::cofferdam_sdk::__private::TimerRow<'_>), &body)))
    }
}
