//! `#[derive(Row)]`: a struct's column is its fields' columns, side by side.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, GenericParam, Index, LitStr, Result};

use crate::{columns, lifetimes};

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &item.data else {
        return Err(Error::new_spanned(&item.ident, "a row is a struct with named fields"));
    };
    if let Some(param) = item.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_))) {
        return Err(Error::new_spanned(param, "a row's columns have fixed types, so it may have only lifetimes"));
    }

    let fields: Vec<_> = fields.named.iter().collect();
    let names = column_names(&fields)?;
    let members: Vec<_> = fields.iter().map(|field| &field.ident).collect();
    let slots: Vec<_> = (0..fields.len()).map(Index::from).collect();
    let as_data = |field: &&Field| {
        let ty = lifetimes::made_static(&field.ty);
        quote_spanned!(field.ty.span()=> <#ty as ::cofferdam_sdk::Data>)
    };
    let columns: Vec<_> = fields.iter().map(as_data).collect();

    let row = &item.ident;
    let (params, where_clause) = (&item.generics.params, &item.generics.where_clause);
    let borrows: Vec<_> = item.generics.lifetimes().map(|param| &param.lifetime).collect();
    let reborrows = borrows.iter().map(|_| quote!('__column));
    let for_ever = fields.iter().any(|field| lifetimes::mentions_static(&field.ty)).then(|| quote!('static));

    let readable_for = quote!('__column: #(#borrows +)* #for_ever);
    let columns::Expansion { declaration, implementation } = columns::expand(item, &fields, &readable_for)?;
    let positions = (0..fields.len()).map(|position| Literal::i32_unsuffixed(position as i32));

    // The reader and the writer are structs, since tuples would leak the fields' types, which may be private.
    Ok(quote! {
        #declaration

        const _: () = {
            pub struct __Reader<'a>(#(#columns::Reader<'a>,)* ::core::marker::PhantomData<&'a ()>);

            pub struct __Writer(#(#columns::Writer,)*);

            #[automatically_derived]
            impl ::cofferdam_sdk::__private::Writer for __Writer {
                #[inline(always)]
                fn with_capacity(rows: usize) -> Self {
                    Self(#(<#columns::Writer as ::cofferdam_sdk::__private::Writer>::with_capacity(rows),)*)
                }

                #[inline]
                fn push_filler(&mut self) {
                    #(::cofferdam_sdk::__private::Writer::push_filler(&mut self.#slots);)*
                }

                #[inline(always)]
                fn finish(self, buffers: &mut ::std::vec::Vec<::std::vec::Vec<u8>>) {
                    buffers.push(::std::vec::Vec::new());
                    #(::cofferdam_sdk::__private::Writer::finish(self.#slots, buffers);)*
                }
            }

            #[automatically_derived]
            impl<#params> ::cofferdam_sdk::Data for #row<#(#borrows),*> #where_clause {
                type Borrowing<'__column> = #row<#(#reborrows),*>;
                type Reader<'__column> = __Reader<'__column>;
                type Writer = __Writer;

                fn data_type() -> ::cofferdam_sdk::__private::Type {
                    ::cofferdam_sdk::__private::Type::of_fields(::std::vec![#((#names, #columns::data_type())),*])
                }

                fn paged_fields() -> ::std::vec::Vec<&'static str> {
                    let fields: &[(&str, bool)] = &[#((#names, #columns::IS_PAGED)),*];
                    fields.iter().filter(|field| field.1).map(|field| field.0).collect()
                }

                fn open<'__column>(
                    buffers: &mut ::cofferdam_sdk::__private::Buffers<'__column>,
                    rows: usize,
                ) -> ::cofferdam_sdk::Result<__Reader<'__column>> {
                    buffers.skip_validity()?;
                    let reader = __Reader(#(#columns::open(buffers, rows)?,)* ::core::marker::PhantomData);
                    ::core::result::Result::Ok(reader)
                }

                fn hold_back(reader: &mut __Reader<'_>, list: ::cofferdam_sdk::__private::PagedList) {
                    match list.field {
                        #(#positions => #columns::hold_back(&mut reader.#slots, list),)*
                        _ => {}
                    }
                }

                #[inline(always)]
                fn write(&self, writer: &mut __Writer) {
                    #(::cofferdam_sdk::Data::write(&self.#members, &mut writer.#slots);)*
                }
            }

            #[automatically_derived]
            impl<#readable_for, #params> ::cofferdam_sdk::FromColumn<'__column>
                for #row<#(#borrows),*> #where_clause
            {
                #[inline(always)]
                fn read(reader: &__Reader<'__column>, row: usize) -> Self {
                    Self { #(#members: ::cofferdam_sdk::FromColumn::read(&reader.#slots, row),)* }
                }
            }

            #implementation
        };
    })
}

fn column_names(fields: &[&Field]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for field in fields {
        let name = column_name(field)?;
        if names.contains(&name) {
            return Err(Error::new_spanned(field, format!("another field is already the column `{name}`")));
        }
        names.push(name);
    }
    Ok(names)
}

fn column_name(field: &Field) -> Result<String> {
    let mut name = field.ident.as_ref().map(|ident| ident.unraw().to_string()).unwrap_or_default();
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("row")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("rename") {
                return Err(option.error("expected `rename = \"…\"`"));
            }
            name = option.value()?.parse::<LitStr>()?.value();
            Ok(())
        })?;
    }
    Ok(name)
}
