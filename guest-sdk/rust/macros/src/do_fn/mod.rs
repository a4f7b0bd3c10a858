//! `#[do_fn]`.

mod bundle_hooks;
mod calls;
mod finalizer;
mod methods;
mod outputs;
mod splittable;
mod state;
#[cfg(test)]
mod tests;
mod timers;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemImpl, Result};

use self::calls::{Calls, Process};
use self::methods::Methods;
use self::outputs::Wiring;
use crate::export::{Listing, Options, impl_function};
use crate::setup;
use crate::supplies::Supplies;

pub fn expand(options: Options, mut item: ItemImpl) -> Result<TokenStream> {
    if item.trait_.is_none() {
        return Err(Error::new_spanned(&item.self_ty, "expected `impl DoFn for …`"));
    }
    let Listing { name, doc } = Listing::of_impl(options, &item)?;
    setup::complete(&mut item);
    let methods = Methods::take_from(&mut item)?;

    let private = quote!(::cofferdam_sdk::__private);
    let mut calls = Calls::new(&methods)?;
    let Process { input, returned, mut run } = calls.process(&methods)?;
    let mut operations = vec![quote!(Process)];
    if let Some(fire) = calls.timers(&methods.on_timer)? {
        operations.push(quote!(Timers));
        run = quote!(if __bundle.operation == #private::Operation::Timers { #fire } else { #run });
    }
    let start = calls.start_bundle(methods.named("start_bundle"))?;
    let finish = methods.named("finish_bundle").map(|method| calls.finish_bundle(method)).transpose()?;
    let (hooked, hooks): (Vec<_>, Vec<_>) = calls.hooks(&methods, &input)?.into_iter().unzip();
    operations.extend(hooked.iter().cloned());

    let Wiring { declarations: outputs, open, reply } = calls.wire(returned.as_ref(), &methods.process)?;
    let (combine_fn_makers, make_combine_fns) = calls.state.combine_fns();
    let Supplies { declarations, per_instance, side_inputs, per_bundle, .. } = calls.supplies;
    let signature = quote! {
        #private::Signature::new::<#input, <Self as ::cofferdam_sdk::DoFn>::Args>(#name, #private::Kind::Do, #doc)
        #outputs
        #declarations
    };
    let start = quote! {
        #per_instance
        let __this = #private::set_up_do_fn::<Self>(__config)?;
        #make_combine_fns
        let __operations = &[#(#private::Operation::#operations),*];
        let __instance = #private::start_do_fn(__config, __this, __operations, move |__this, __bundle| {
            #(if __bundle.operation == #private::Operation::#hooked {
                #hooks
                return ::core::result::Result::Ok(());
            })*
            #side_inputs
            #per_bundle
            #open
            #start
            #run
            #finish
            #reply
            ::core::result::Result::Ok(())
        });
        ::core::result::Result::Ok(__instance)
    };
    let ty = &item.self_ty;
    let implementation = impl_function(ty, &signature, &start);
    let methods = methods.inherent;
    Ok(quote! {
        #item

        impl #ty {
            #(#methods)*
            #combine_fn_makers
        }

        #implementation
    })
}
