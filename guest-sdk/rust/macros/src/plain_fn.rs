//! `#[map]`, `#[flat_map]`, `#[filter]` and `#[partition]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, ItemFn, PathArguments, Result, Type, TypeParamBound};

use crate::export::{Listing, Options, impl_function};
use crate::handle::Handle;
use crate::signature::{Input, propagate, success_type, ungrouped};
use crate::supplies::{Scope, Supplies};
use crate::{lifetimes, mark};

#[derive(Clone, Copy)]
pub enum Kind {
    Map,
    FlatMap,
    Filter,
    Partition,
}

pub fn expand(kind: Kind, options: Options, item: &ItemFn) -> Result<TokenStream> {
    let (visibility, function) = (&item.vis, &item.sig.ident);
    let Listing { name, doc } = Listing::of_fn(options, function, &item.attrs);
    let (Input { ty: input, argument: row }, parameters) = Input::split(&item.sig)?;

    let (mut args, mut supplies, mut arguments) = (None, Supplies::default(), Vec::new());
    for parameter in parameters {
        if let Some(argument) = supplies.marked(parameter)? {
            arguments.push(argument);
        } else if Handle::parse(parameter)?.is_some() {
            return Err(Error::new_spanned(parameter, "only a DoFn can have state, timers, a tracker or a finalizer"));
        } else if let Type::Reference(reference) = ungrouped(&parameter.ty) {
            if reference.mutability.is_some() || args.replace(lifetimes::inferred(&reference.elem)).is_some() {
                return Err(Error::new_spanned(
                    parameter,
                    "after the row, only one `&Args` can be an unmarked reference",
                ));
            }
            arguments.push(quote!(__args));
        } else {
            arguments.push(supplies.param(&parameter.ty, Scope::Row));
        }
    }
    let args = args.unwrap_or_else(|| quote!(::cofferdam_sdk::NoArgs));

    let returned = success_type(&item.sig).ok_or_else(|| Error::new_spanned(&item.sig, "expected a return type"))?;
    let call = propagate(&item.sig, quote!(#function(#row, #(#arguments),*)));
    let Wiring { variant, output, sink, deliver } = Wiring::new(kind, returned)?;

    let params = supplies.take_params();
    let Supplies { declarations, per_instance, side_inputs, per_bundle, .. } = supplies;
    let kind = quote!(::cofferdam_sdk::__private::Kind::#variant);
    let signature = quote! {
        ::cofferdam_sdk::__private::Signature::new::<#input, #args>(#name, #kind, #doc)
            .output::<#output>("")
            #declarations
    };
    let start = quote! {
        #per_instance
        ::cofferdam_sdk::__private::start_plain_fn::<#args>(__config, move |__args, __bundle| {
            #side_inputs
            #per_bundle
            #params
            let mut __out = #sink::<#output>::new(__bundle);
            __bundle.each_row::<#input>(|__row, __index| {
                let __returned = #call;
                #deliver
                ::core::result::Result::Ok(())
            })?;
            __out.reply("", __bundle);
            ::core::result::Result::Ok(())
        })
    };
    let implementation = impl_function(function, &signature, &start);
    let mut item = item.clone();
    mark::strip(&mut item.sig);

    // A braced struct is only a type, so it can share the function's name, and `export!` can be given either.
    Ok(quote! {
        #item

        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #function {}

        #implementation
    })
}

/// What differs between the kinds.
struct Wiring {
    variant: TokenStream,
    output: TokenStream,
    sink: TokenStream,
    /// Moves `__returned` into `__out`.
    deliver: TokenStream,
}

impl Wiring {
    fn new(kind: Kind, returned: &Type) -> Result<Self> {
        let (span, ty) = (returned.span(), lifetimes::inferred(returned));
        let one_to_one = |variant, output, value: TokenStream| Self {
            variant,
            output,
            sink: quote!(::cofferdam_sdk::__private::Results),
            deliver: quote!(__out.push(#value);),
        };
        Ok(match kind {
            Kind::Map => one_to_one(quote!(Map), ty, quote!(__returned)),
            Kind::Filter => one_to_one(quote!(Filter), quote!(bool), quote_spanned!(span=> __returned)),
            Kind::Partition => one_to_one(
                quote!(Partition),
                quote_spanned!(span=> <#ty as ::cofferdam_sdk::Partition>::Value),
                quote!(::cofferdam_sdk::Partition::into_value(__returned)),
            ),
            Kind::FlatMap => Self {
                variant: quote!(FlatMap),
                output: item_type(returned)?,
                sink: quote!(::cofferdam_sdk::Output),
                deliver: quote! {
                    let __out = ::cofferdam_sdk::__private::Sink::for_row(&mut __out, __index);
                    for __item in ::core::iter::IntoIterator::into_iter(__returned) {
                        __out.emit(__item);
                    }
                },
            },
        })
    }
}

/// What iterating over `collection` gives.
fn item_type(collection: &Type) -> Result<TokenStream> {
    let Type::ImplTrait(opaque) = ungrouped(collection) else {
        let ty = lifetimes::inferred(collection);
        return Ok(quote_spanned!(collection.span()=> <#ty as ::core::iter::IntoIterator>::Item));
    };
    let item = opaque.bounds.iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        let PathArguments::AngleBracketed(arguments) = &bound.path.segments.last()?.arguments else { return None };
        arguments.args.iter().find_map(|argument| match argument {
            GenericArgument::AssocType(binding) if binding.ident == "Item" => Some(lifetimes::inferred(&binding.ty)),
            _ => None,
        })
    });
    item.ok_or_else(|| Error::new_spanned(collection, "expected `impl Iterator<Item = …>`"))
}
