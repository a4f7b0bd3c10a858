//! Fills in the `Args` and `setup` that an `impl DoFn` or `impl CombineFn` leaves out.

use syn::spanned::Spanned;
use syn::{FnArg, ImplItem, ItemImpl, Type, parse_quote, parse_quote_spanned};

pub fn complete(item: &mut ItemImpl) {
    let no_args: Type = parse_quote!(::cofferdam_sdk::NoArgs);
    let setup = item.items.iter_mut().find_map(|member| match member {
        ImplItem::Fn(method) if method.sig.ident == "setup" => Some(&mut method.sig),
        _ => None,
    });
    let args = match setup {
        Some(setup) => match setup.inputs.last() {
            Some(FnArg::Typed(args)) => (*args.ty).clone(),
            _ => {
                setup.inputs.push(parse_quote!(_: #no_args));
                no_args
            }
        },
        None => {
            item.items.push(parse_quote_spanned! {item.self_ty.span()=>
                fn setup(_: Self::Args) -> ::cofferdam_sdk::Result<Self> {
                    ::core::result::Result::Ok(<Self as ::core::default::Default>::default())
                }
            });
            no_args
        }
    };
    if !item.items.iter().any(|member| matches!(member, ImplItem::Type(ty) if ty.ident == "Args")) {
        item.items.push(parse_quote!(type Args = #args;));
    }
}
