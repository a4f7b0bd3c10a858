//! What a function is passed besides its row, its arguments and its outputs, and the code that gets it ready.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, PatType, Result, Type};

use crate::lifetimes;
use crate::mark::{Marked, Role};

/// What one call of the author's code is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Row,
    Batch,
}

#[derive(Default)]
pub struct Supplies {
    /// Calls to chain onto the SDK's `Signature`.
    pub declarations: TokenStream,
    /// Statements to run before `setup`.
    pub per_instance: TokenStream,
    /// Statements that find the running call's side inputs.
    pub side_inputs: TokenStream,
    /// Statements to run before `start_bundle`.
    pub per_bundle: TokenStream,
    open_params: TokenStream,
    marked: Vec<Marked>,
    params: usize,
}

impl Supplies {
    /// What the function is passed, if the parameter is a side input or a context. Methods share one by its name.
    pub fn marked(&mut self, parameter: &PatType) -> Result<Option<TokenStream>> {
        let Some(marked) = Marked::parse(parameter)? else { return Ok(None) };
        let argument = marked.argument.clone();
        match self.marked.iter().find(|known| known.name == marked.name) {
            Some(known) if known.agrees_with(&marked) => {}
            Some(known) => {
                let message = format!("`{}` must have the same attribute and type in every method", known.name);
                return Err(Error::new_spanned(parameter, message));
            }
            None => {
                self.declarations.extend(marked.declaration());
                match marked.role {
                    Role::SetupContext => self.per_instance.extend(marked.binding()),
                    Role::SideInput => self.side_inputs.extend(marked.binding()),
                    Role::BundleContext => self.per_bundle.extend(marked.binding()),
                }
                self.marked.push(marked);
            }
        }
        Ok(Some(argument))
    }

    /// What the function is passed for one of the SDK's `Param` types, given the variable `__index`.
    pub fn param(&mut self, ty: &Type, scope: Scope) -> TokenStream {
        let (span, ty) = (ty.span(), lifetimes::inferred(ty));
        let (source, bundle, index) = (format_ident!("__param_{}", self.params), quote!(__bundle), quote!(__index));
        self.params += 1;
        self.declarations.extend(match scope {
            Scope::Row => quote_spanned!(span=> .param::<#ty>()),
            Scope::Batch => quote_spanned!(span=> .batch_param::<#ty>()),
        });
        self.open_params.extend(quote_spanned!(span=> let #source = <#ty as ::cofferdam_sdk::Param>::open(#bundle)?;));
        quote_spanned!(span=> <#ty as ::cofferdam_sdk::Param>::get(&#source, #index)?)
    }

    /// The statements that open, from `__bundle`, each `Param` since the last time.
    pub fn take_params(&mut self) -> TokenStream {
        std::mem::take(&mut self.open_params)
    }
}
