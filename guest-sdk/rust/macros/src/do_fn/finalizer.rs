//! A DoFn's `Finalizer`, and the call to its `finalize`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Result, Signature};

use super::methods::Methods;
use super::outputs::Wiring;
use crate::handle::{Handle, Kind};
use crate::mark::{Marked, Role};
use crate::signature::{Input, first_type_argument, parameters, propagate};
use crate::supplies::Supplies;

pub struct Finalizer {
    token: TokenStream,
    finalize: Signature,
}

impl Finalizer {
    pub fn find(methods: &Methods) -> Result<Option<Self>> {
        let mut taken = Vec::new();
        let timer_methods = methods.on_timer.iter().map(|(_, method)| method);
        for method in timer_methods.chain([&methods.process]).chain(methods.named("finish_bundle")) {
            taken.extend(parameters(method)?);
        }
        match (Handle::find(Kind::Finalizer, &taken)?, methods.named("finalize")) {
            (Some(handle), Some(finalize)) => {
                let token = first_type_argument(handle.referent, "Finalizer");
                let token = token.ok_or_else(|| Error::new_spanned(handle.referent, "expected `Finalizer<Token>`"))?;
                Ok(Some(Self { token: quote!(#token), finalize: finalize.clone() }))
            }
            (Some(handle), None) => {
                Err(Error::new_spanned(handle.parameter, "the DoFn needs a method `finalize`, which takes the token"))
            }
            (None, Some(finalize)) => {
                Err(Error::new_spanned(finalize, "`finalize` would never run, since no method takes a `Finalizer`"))
            }
            (None, None) => Ok(None),
        }
    }

    pub fn wire(&self, wiring: &mut Wiring) {
        let token = &self.token;
        wiring.declarations.extend(quote_spanned!(token.span()=> .finalizer::<#token>()));
        wiring.open.extend(quote!(let mut __finalizer = ::cofferdam_sdk::Finalizer::<#token>::empty();));
        wiring.reply.extend(quote!(__finalizer.reply(__bundle);));
    }

    /// The statements that pass each token of `__bundle` to `finalize`.
    pub fn finalize(&self, supplies: &mut Supplies) -> Result<TokenStream> {
        let expected = "`finalize` takes its token, and then only setup contexts";
        let parameters = parameters(&self.finalize)?;
        let (token, contexts) = parameters.split_first().ok_or_else(|| Error::new_spanned(&self.finalize, expected))?;
        let mut arguments = vec![Input::of(token).argument];
        for parameter in contexts {
            if Marked::parse(parameter)?.is_none_or(|marked| marked.role != Role::SetupContext) {
                return Err(Error::new_spanned(parameter, expected));
            }
            arguments.extend(supplies.marked(parameter)?);
        }
        let (token, call) = (&self.token, propagate(&self.finalize, quote!(Self::finalize(__this, #(#arguments),*))));
        Ok(quote! {
            ::cofferdam_sdk::Finalizer::<#token>::each_token(__bundle, |__row| {
                let () = #call;
                ::core::result::Result::Ok(())
            })?;
        })
    }
}
