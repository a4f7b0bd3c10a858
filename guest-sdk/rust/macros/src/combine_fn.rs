//! `#[combine_fn]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemImpl, Result};

use crate::export::{Listing, Options, impl_function};
use crate::setup;

pub fn expand(options: Options, mut item: ItemImpl) -> Result<TokenStream> {
    if item.trait_.is_none() {
        return Err(Error::new_spanned(&item.self_ty, "expected `impl CombineFn for …`"));
    }
    let Listing { name, doc } = Listing::of_impl(options, &item)?;
    setup::complete(&mut item);
    let signature = quote!(::cofferdam_sdk::__private::Signature::of_combine_fn::<Self>(#name, #doc));
    let start = quote!(::cofferdam_sdk::__private::start_combine_fn::<Self>(__config));
    let implementation = impl_function(&item.self_ty, &signature, &start);
    Ok(quote!(#item #implementation))
}
