//! The cells that a DoFn's methods name.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, Result};

use crate::handle::{Handle, Kind};
use crate::mark;
use crate::signature::first_type_argument;

/// In the order of the binding.
#[derive(Default)]
pub struct State(Vec<Cell>);

struct Cell {
    name: String,
    ty: TokenStream,
    /// The `C` of a `CombiningState<C>`.
    combine_fn: Option<TokenStream>,
    combine_with: Option<Expr>,
}

impl State {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives the call to chain onto the SDK's `Signature`, if the cell is new.
    pub fn declare(&mut self, handle: &Handle<'_>) -> Result<Option<TokenStream>> {
        let (name, ty) = (handle.name()?, handle.ty());
        let known = self.0.iter().position(|cell| cell.name == name);
        if known.is_none() {
            let combine_fn = first_type_argument(handle.referent, "CombiningState").map(|ty| quote!(#ty));
            self.0.push(Cell { name: name.clone(), ty: ty.clone(), combine_fn, combine_with: None });
        }
        let position = known.unwrap_or(self.0.len() - 1);
        let cell = &mut self.0[position];
        if cell.ty.to_string() != ty.to_string() {
            return Err(handle.differs_from_before(&name));
        }
        for mark in mark::combine_with(handle.parameter) {
            if cell.combine_with.replace(mark.parse_args()?).is_some() {
                return Err(Error::new_spanned(mark, format!("`{name}` already has its CombineFn")));
            }
        }
        Ok(known.is_none().then(|| quote_spanned!(ty.span()=> .state::<#ty>(#name))))
    }

    /// What a method is passed for a cell that has been declared.
    pub fn argument(&self, handle: &Handle<'_>) -> Result<TokenStream> {
        let (name, ty) = (handle.name()?, handle.ty());
        let position = self.0.iter().take_while(|cell| cell.name != name).count() as u32;
        let combine_fn = (handle.kind == Kind::Combining).then(|| combine_fn_of(&name)).map(|made| quote!(&#made));
        Ok(quote!(&mut <#ty>::new(::cofferdam_sdk::__private::Cell::new(#name, #position, __index), #combine_fn)))
    }

    /// The methods that make the CombineFns, in which `self` means something, and the statements that call them.
    pub fn combine_fns(&self) -> (TokenStream, TokenStream) {
        let wire = |Cell { name, combine_fn, combine_with, .. }: &Cell| {
            let (ty, made) = (combine_fn.as_ref()?, combine_fn_of(name));
            let make = match combine_with {
                Some(expression) => quote!(let __made: #ty = #expression; ::core::result::Result::Ok(__made)),
                None => quote_spanned!(ty.span()=> ::cofferdam_sdk::__private::set_up_without_args::<#ty>()),
            };
            let method = quote!(fn #made(&self) -> ::cofferdam_sdk::Result<#ty> { #make });
            Some((method, quote!(let #made = ::std::rc::Rc::new(__this.#made()?);)))
        };
        self.0.iter().filter_map(wire).unzip()
    }
}

fn combine_fn_of(cell: &str) -> Ident {
    format_ident!("__combine_fn_{cell}")
}
