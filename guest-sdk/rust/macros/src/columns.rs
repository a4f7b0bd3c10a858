//! `#[row(columns = Name)]`: the struct that holds many rows as a `Vec` for each field.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{DeriveInput, Field, Index, Result};

/// Both are empty for a row without the attribute.
#[derive(Default)]
pub struct Expansion {
    pub declaration: TokenStream,
    /// It goes where the row's `__Reader` and `__Writer` are in scope.
    pub implementation: TokenStream,
}

/// `readable_for` declares `'__column`, the lifetime of a column from which the row can be read.
pub fn expand(item: &DeriveInput, fields: &[&Field], readable_for: &TokenStream) -> Result<Expansion> {
    let Some(name) = name(item)? else { return Ok(Expansion::default()) };
    let (row, visibility, params) = (&item.ident, &item.vis, &item.generics.params);
    let (_, borrows, where_clause) = item.generics.split_for_impl();
    let members: Vec<_> = fields.iter().map(|field| &field.ident).collect();
    let slots: Vec<_> = (0..fields.len()).map(Index::from).collect();

    let doc = format!("The columns of a batch of [`{row}`] rows.");
    let columns = fields.iter().map(|Field { attrs, vis, ident, ty, .. }| {
        let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        quote!(#(#docs)* #vis #ident: ::std::vec::Vec<#ty>)
    });
    let declaration = quote! {
        #[doc = #doc]
        #visibility struct #name<#params> #where_clause {
            #(#columns,)*
        }
    };
    let implementation = quote! {
        #[automatically_derived]
        impl<#params> ::cofferdam_sdk::Batch for #name #borrows #where_clause {
            type Row = #row #borrows;

            fn row_count(&self) -> ::cofferdam_sdk::Result<usize> {
                ::cofferdam_sdk::__private::common_length(&[#((::core::stringify!(#members), self.#members.len())),*])
            }

            fn write_rows(&self, writer: &mut __Writer) {
                #(::cofferdam_sdk::Batch::write_rows(&self.#members, &mut writer.#slots);)*
            }
        }

        #[automatically_derived]
        impl<#readable_for, #params> ::cofferdam_sdk::__private::ReadBatch<'__column> for #name #borrows #where_clause {
            fn read_rows(reader: &__Reader<'__column>, rows: usize) -> Self {
                Self { #(#members: ::cofferdam_sdk::__private::ReadBatch::read_rows(&reader.#slots, rows),)* }
            }
        }
    };
    Ok(Expansion { declaration, implementation })
}

fn name(item: &DeriveInput) -> Result<Option<Ident>> {
    let mut name = None;
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("row")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("columns") {
                return Err(option.error("expected `columns = Name`"));
            }
            name = Some(option.value()?.parse()?);
            Ok(())
        })?;
    }
    Ok(name)
}
