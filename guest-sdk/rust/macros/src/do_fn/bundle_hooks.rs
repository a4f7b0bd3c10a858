//! The calls to `start_bundle` and `finish_bundle`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Result, Signature};

use super::calls::Calls;
use super::outputs::Wrappers;
use crate::handle::{Handle, Kind};
use crate::signature::{parameters, propagate};

impl Calls {
    /// `method` is none if the trait's own signature will do.
    pub fn start_bundle(&mut self, method: Option<&Signature>) -> Result<TokenStream> {
        let Some(method) = method else { return Ok(quote!(::cofferdam_sdk::DoFn::start_bundle(__this)?;)) };
        let no_row = "`start_bundle` has no row, so it takes only side inputs and contexts";
        let mut arguments = Vec::new();
        for parameter in parameters(method)? {
            arguments.push(self.supplies.marked(parameter)?.ok_or_else(|| Error::new_spanned(parameter, no_row))?);
        }
        let call = propagate(method, quote!(Self::start_bundle(__this, #(#arguments),*)));
        Ok(quote!(let () = #call;))
    }

    pub fn finish_bundle(&mut self, method: &Signature) -> Result<TokenStream> {
        let no_row = "`finish_bundle` has no row, so it takes only `&mut FinishOutput<…>`, \
                      `&mut FinishTaggedOutput<…>`, `&mut Finalizer<…>`, side inputs and contexts";
        let (mut outputs, mut arguments) = (Vec::new(), Vec::new());
        for parameter in parameters(method)? {
            if let Some(argument) = self.supplies.marked(parameter)? {
                arguments.push(argument);
            } else if let Some(output) = self.outputs.declare(parameter, Wrappers::FINISH)? {
                arguments.push(quote!(&mut #output));
                outputs.push(output);
            } else if Handle::parse(parameter)?.is_some_and(|handle| handle.kind == Kind::Finalizer) {
                arguments.push(quote!(&mut __finalizer));
            } else {
                return Err(Error::new_spanned(parameter, no_row));
            }
        }
        let call = propagate(method, quote!(Self::finish_bundle(__this, #(#arguments),*)));
        Ok(quote! {
            #(let mut #outputs = ::cofferdam_sdk::__private::Sink::for_finish(#outputs, __bundle);)*
            let () = #call;
            #(let #outputs = #outputs.into_sink();)*
        })
    }
}
