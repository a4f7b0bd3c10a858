//! The macros of `cofferdam-sdk`. They only wire an author's code to that crate, which holds the logic.

#![warn(missing_docs)]

mod columns;
mod combine_fn;
mod do_fn;
mod export;
mod handle;
mod lifetimes;
mod mark;
mod plain_fn;
mod row;
mod setup;
mod signature;
mod supplies;

use proc_macro::TokenStream;
use syn::parse::Parse;

use crate::export::Options;
use crate::plain_fn::Kind;

/// Makes a struct with named fields a row, or a nested `struct` value.
///
/// Each field is a column of the same name, or of the name in `#[row(rename = "…")]`. Its type may be any `Data`,
/// and may borrow. As an input, the struct needs only the columns that the function uses.
///
/// `#[row(columns = Name)]` on the struct also declares `Name`, a `Batch` that has a `Vec` for each field.
#[proc_macro_derive(Row, attributes(row))]
pub fn derive_row(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(|item| row::expand(&item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Marks a function that gives one value for each row.
///
/// Its first parameter is the row. After that it may take `&Args`, where `Args` is a `serde::Deserialize` struct of
/// the pipeline's `fn.args`, any `Param`, side inputs and contexts. It returns `T` or `Result<T, E>`; an error makes
/// the row a dead letter.
///
/// A pipeline knows it by its own name, or by the one in `#[map(name = "…")]`. The first line of its doc comment is
/// what `cofferdam inspect` shows.
#[proc_macro_attribute]
pub fn map(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(options, item, |options, item| plain_fn::expand(Kind::Map, options, &item))
}

/// Marks a function that gives any number of values for each row.
///
/// It returns a `Vec`, an `Option` or an `impl Iterator<Item = T>`, which may borrow from the row. Otherwise it is
/// like a [`macro@map`].
#[proc_macro_attribute]
pub fn flat_map(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(options, item, |options, item| plain_fn::expand(Kind::FlatMap, options, &item))
}

/// Marks a function that says whether to keep a row.
///
/// It returns a `bool`. Otherwise it is like a [`macro@map`].
#[proc_macro_attribute]
pub fn filter(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(options, item, |options, item| plain_fn::expand(Kind::Filter, options, &item))
}

/// Marks a function that picks a row's output.
///
/// It returns an index or a name, and may take `Partitions` to learn how many there are. Otherwise it is like a
/// [`macro@map`].
#[proc_macro_attribute]
pub fn partition(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(options, item, |options, item| plain_fn::expand(Kind::Partition, options, &item))
}

/// Marks an `impl DoFn`; that trait has the details.
///
/// A pipeline knows the function by its type's name in snake case, or by the one in `#[do_fn(name = "…")]`. The first
/// line of the `impl`'s doc comment is what `cofferdam inspect` shows.
#[proc_macro_attribute]
pub fn do_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(options, item, do_fn::expand)
}

/// Marks an `impl CombineFn`; that trait has the details.
///
/// It is named and described as a [`macro@do_fn`] is.
#[proc_macro_attribute]
pub fn combine_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(options, item, combine_fn::expand)
}

fn attribute<Item: Parse>(
    options: TokenStream,
    item: TokenStream,
    expand: impl FnOnce(Options, Item) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let expanded = || expand(syn::parse(options)?, syn::parse(item)?);
    expanded().unwrap_or_else(syn::Error::into_compile_error).into()
}
