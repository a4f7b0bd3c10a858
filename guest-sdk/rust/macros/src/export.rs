//! What every kind of function has: a name, a doc line and an `impl Function`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, ExprLit, ItemImpl, Lit, LitStr, Result, Token, Type};

/// What stands in an attribute's parentheses.
pub struct Options {
    name: Option<String>,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if input.is_empty() {
            return Ok(Self { name: None });
        }
        let key: Ident = input.parse()?;
        if key != "name" {
            return Err(Error::new_spanned(key, "expected `name = \"…\"`"));
        }
        input.parse::<Token![=]>()?;
        Ok(Self { name: Some(input.parse::<LitStr>()?.value()) })
    }
}

/// How a function appears in the descriptor.
pub struct Listing {
    pub name: String,
    pub doc: String,
}

impl Listing {
    pub fn of_fn(options: Options, ident: &Ident, attributes: &[Attribute]) -> Self {
        Self { name: options.name.unwrap_or_else(|| ident.unraw().to_string()), doc: doc_line(attributes) }
    }

    pub fn of_impl(options: Options, item: &ItemImpl) -> Result<Self> {
        if !item.generics.params.is_empty() {
            return Err(Error::new_spanned(&item.generics, "an exported function cannot be generic"));
        }
        let type_name = match &*item.self_ty {
            Type::Path(ty) => ty.path.segments.last().map(|segment| snake_case(&segment.ident.unraw().to_string())),
            _ => None,
        };
        let name = options.name.or(type_name).ok_or_else(|| Error::new_spanned(&item.self_ty, "give a `name`"))?;
        Ok(Self { name, doc: doc_line(&item.attrs) })
    }
}

/// `start` may use the variable `__config`.
pub fn impl_function(ty: &impl ToTokens, signature: &TokenStream, start: &TokenStream) -> TokenStream {
    quote! {
        #[automatically_derived]
        impl ::cofferdam_sdk::Function for #ty {
            fn signature() -> ::cofferdam_sdk::__private::Signature {
                #signature
            }

            fn start(
                __config: &::cofferdam_sdk::__private::Config,
            ) -> ::cofferdam_sdk::Result<::std::boxed::Box<dyn ::cofferdam_sdk::__private::Instance>> {
                #start
            }
        }
    }
}

fn doc_line(attributes: &[Attribute]) -> String {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let mut texts = docs.filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    });
    texts.find_map(|text| text.trim().lines().next().map(str::to_owned)).unwrap_or_default()
}

fn snake_case(camel_case: &str) -> String {
    let letters: Vec<char> = camel_case.chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_uppercase() {
            let previous = letters[index - 1];
            let ends_acronym =
                previous.is_uppercase() && letters.get(index + 1).is_some_and(|next| next.is_lowercase());
            if previous.is_lowercase() || previous.is_numeric() || ends_acronym {
                snake.push('_');
            }
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

#[cfg(test)]
mod tests {
    #[test]
    fn snake_case_keeps_acronyms_and_numbers_whole() {
        let names = ["CountDistinct", "ParseURLPath", "P99Latency", "Top10"].map(super::snake_case);
        assert_eq!(names, ["count_distinct", "parse_url_path", "p99_latency", "top10"]);
    }
}
