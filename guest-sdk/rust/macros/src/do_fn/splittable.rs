//! A DoFn's `Tracker`, and the calls to the hooks that make and cut its restrictions.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Result, Signature};

use super::methods::Methods;
use super::outputs::Wiring;
use crate::handle::{Handle, Kind};
use crate::mark::{Marked, Role};
use crate::signature::{Input, first_type_argument, parameters, propagate};
use crate::supplies::{Scope, Supplies};

pub const HOOKS: [&str; 4] = ["initial_restriction", "split", "restriction_size", "truncate"];

pub struct Splittable {
    restriction: TokenStream,
    initial_restriction: Signature,
    is_unbounded: bool,
}

impl Splittable {
    pub fn find(methods: &Methods) -> Result<Option<Self>> {
        let Some(tracker) = Handle::find(Kind::Tracker, &parameters(&methods.process)?)? else {
            let hook = HOOKS.iter().find_map(|name| methods.named(name)).map(|hook| hook.ident.to_token_stream());
            let message = "this is for a splittable DoFn, whose `process` takes a `&mut Tracker<…>`";
            return match hook.or(methods.unbounded.as_ref().map(ToTokens::to_token_stream)) {
                Some(stray) => Err(Error::new_spanned(stray, message)),
                None => Ok(None),
            };
        };
        let refusal = |message| Error::new_spanned(tracker.parameter, message);
        if methods.scope == Scope::Batch {
            return Err(refusal("a splittable DoFn works on one row at a time, in `process`"));
        }
        let restriction = first_type_argument(tracker.referent, "Tracker");
        let restriction = restriction.ok_or_else(|| refusal("expected `Tracker<Restriction>`"))?.to_token_stream();
        let initial = methods.named("initial_restriction").cloned();
        let initial_restriction = initial.ok_or_else(|| refusal("the DoFn needs a method `initial_restriction`"))?;
        Ok(Some(Self { restriction, initial_restriction, is_unbounded: methods.unbounded.is_some() }))
    }

    pub fn wire(&self, wiring: &mut Wiring) {
        let restriction = &self.restriction;
        wiring.declarations.extend(quote_spanned!(restriction.span()=> .splittable::<#restriction>()));
        wiring.declarations.extend(self.is_unbounded.then(|| quote!(.unbounded())));
        wiring.open.extend(quote!(let mut __resumed = ::cofferdam_sdk::__private::Resumed::new(__bundle)?;));
        wiring.reply.extend(quote!(__resumed.reply(__bundle)?;));
    }

    /// Gives the call to `process` its `__tracker`. Work left undone is an error that is located at the method.
    pub fn track(process: &Signature, call: &TokenStream) -> TokenStream {
        let check_done = quote_spanned!(process.ident.span()=> check_done);
        quote! {
            let mut __tracker = __resumed.take_tracker()?;
            #call
            __resumed.#check_done(__tracker)?;
        }
    }

    /// The statements of the operation `split`.
    pub fn split(&self, methods: &Methods, input: &TokenStream, supplies: &mut Supplies) -> Result<TokenStream> {
        let restriction = &self.restriction;
        let initial = call(&self.initial_restriction, None, supplies)?;
        let parts = match methods.named("split") {
            Some(split) => call(split, Some(quote!(__restriction)), supplies)?,
            None => quote!([__restriction]),
        };
        let size = match methods.named("restriction_size") {
            Some(size) => call(size, Some(quote!(&__restriction)), supplies)?,
            None => quote!(::cofferdam_sdk::Restriction::size(&__restriction)),
        };
        let prepare = prepare(input, supplies);
        Ok(quote! {
            #prepare
            ::cofferdam_sdk::__private::split::<#restriction>(__bundle, |__index| {
                let __row = __rows(__index);
                let __restriction: #restriction = #initial;
                let __row = __rows(__index);
                let __parts: ::std::vec::Vec<#restriction> = ::core::iter::FromIterator::from_iter(#parts);
                let mut __sized = ::std::vec::Vec::with_capacity(__parts.len());
                for __restriction in __parts {
                    let __row = __rows(__index);
                    let __size: f64 = #size;
                    __sized.push((__restriction, __size));
                }
                ::core::result::Result::Ok(__sized)
            })?;
        })
    }

    /// The statements of the operation `truncate`.
    pub fn truncate(&self, methods: &Methods, input: &TokenStream, supplies: &mut Supplies) -> Result<TokenStream> {
        let kept = match methods.named("truncate") {
            Some(truncate) => call(truncate, Some(quote!(__restriction)), supplies)?,
            None if self.is_unbounded => quote!(::core::option::Option::None),
            None => quote!(::core::option::Option::Some(__restriction)),
        };
        let (restriction, prepare) = (&self.restriction, prepare(input, supplies));
        Ok(quote! {
            #prepare
            ::cofferdam_sdk::__private::truncate::<#restriction>(__bundle, |__restriction, __index| {
                let __row = __rows(__index);
                ::core::result::Result::Ok(#kept)
            })?;
        })
    }
}

/// Calls a hook with `__row`, then the restriction if it takes one, and then whatever else it asks for.
fn call(hook: &Signature, restriction: Option<TokenStream>, supplies: &mut Supplies) -> Result<TokenStream> {
    let (name, (Input { argument: row, .. }, rest)) = (&hook.ident, Input::split(hook)?);
    let Some(rest) = rest.get(usize::from(restriction.is_some())..) else {
        return Err(Error::new_spanned(hook, format!("`{name}` takes the row, and then the restriction")));
    };
    let mut arguments: Vec<_> = [row].into_iter().chain(restriction).collect();
    for parameter in rest {
        if Marked::parse(parameter)?.is_some_and(|marked| marked.role == Role::BundleContext) {
            return Err(Error::new_spanned(parameter, format!("`{name}` does not run in a bundle")));
        }
        arguments.push(supplies.marked(parameter)?.unwrap_or_else(|| supplies.param(&parameter.ty, Scope::Row)));
    }
    Ok(propagate(hook, quote!(Self::#name(__this, #(#arguments),*))))
}

/// Gets ready what the hooks so far take.
fn prepare(input: &TokenStream, supplies: &mut Supplies) -> TokenStream {
    let (params, side_inputs) = (supplies.take_params(), &supplies.side_inputs);
    quote! {
        #side_inputs
        #params
        let __rows = __bundle.row_reader::<#input>()?;
    }
}
