//! Lifts a type out of the scope that declares its lifetimes.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;

/// The type with every lifetime left to inference, for use in an expression.
pub fn inferred(ty: &impl ToTokens) -> TokenStream {
    rename(ty.to_token_stream(), &mut |_| "_")
}

/// The type with every lifetime `'static`, for use in an item.
pub fn made_static(ty: &impl ToTokens) -> TokenStream {
    rename(ty.to_token_stream(), &mut |_| "static")
}

pub fn mentions_static(ty: &impl ToTokens) -> bool {
    let mut found = false;
    rename(ty.to_token_stream(), &mut |name| {
        found |= name == "static";
        "_"
    });
    found
}

fn rename(tokens: TokenStream, new_name: &mut dyn FnMut(&Ident) -> &'static str) -> TokenStream {
    let mut after_quote = false;
    let rename_token = |token| {
        let token = match token {
            TokenTree::Ident(name) if after_quote => Ident::new(new_name(&name), name.span()).into(),
            TokenTree::Group(group) => {
                let mut renamed = Group::new(group.delimiter(), rename(group.stream(), new_name));
                renamed.set_span(group.span());
                renamed.into()
            }
            other => other,
        };
        after_quote = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        token
    };
    tokens.into_iter().map(rename_token).collect()
}
