//! `#[combine_fn]`.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Result, parse_quote};

use crate::export::{Listing, Options, impl_function};
use crate::mark::{self, Marked, Role};
use crate::setup;
use crate::supplies::Supplies;

const ASSOCIATED_TYPES: [&str; 4] = ["Args", "Input", "Accumulator", "Output"];

pub fn expand(options: Options, mut item: ItemImpl) -> Result<TokenStream> {
    if item.trait_.is_none() {
        return Err(Error::new_spanned(&item.self_ty, "expected `impl CombineFn for …`"));
    }
    let Listing { name, doc } = Listing::of_impl(options, &item)?;
    setup::complete(&mut item);
    let mut supplies = Supplies::default();
    let inherent = take_methods_with_side_inputs(&mut item, &mut supplies)?;

    let (ty, declarations) = (&item.self_ty, supplies.declarations);
    let signature = quote!(::cofferdam_sdk::__private::Signature::of_combine_fn::<Self>(#name, #doc) #declarations);
    let start = quote!(::cofferdam_sdk::__private::start_combine_fn::<Self>(__config));
    let implementation = impl_function(ty, &signature, &start);
    Ok(quote! {
        #item

        impl #ty {
            #inherent
        }

        #implementation
    })
}

/// Leaves in the place of each a method with the trait's signature, which finds the side inputs and calls it.
fn take_methods_with_side_inputs(item: &mut ItemImpl, supplies: &mut Supplies) -> Result<TokenStream> {
    let has_add_inputs =
        item.items.iter().any(|member| matches!(member, ImplItem::Fn(method) if method.sig.ident == "add_inputs"));
    let (mut taken, mut add_inputs) = (TokenStream::new(), None);
    for member in &mut item.items {
        let ImplItem::Fn(method) = member else { continue };
        if !method.sig.inputs.iter().any(mark::is_marked) {
            continue;
        }
        let Forwarder { method: forwarder, bindings, side_inputs } = Forwarder::new(method, supplies)?;
        if method.sig.ident == "add_input" && !has_add_inputs {
            // The default would find the side inputs again for each value.
            add_inputs = Some(parse_quote! {
                fn add_inputs<'a>(
                    &self,
                    __accumulator: &mut Self::Accumulator,
                    __inputs: &mut ::cofferdam_sdk::Inputs<'a, Self::Input<'a>>,
                ) {
                    #bindings
                    __inputs.add_each(|__input| Self::add_input(self, __accumulator, __input, #(#side_inputs),*));
                }
            });
        }
        let mut written = std::mem::replace(method, forwarder);
        mark::strip(&mut written.sig);
        taken.extend(qualify_associated_types(written.into_token_stream()));
    }
    item.items.extend(add_inputs);
    Ok(taken)
}

struct Forwarder {
    method: ImplItemFn,
    /// Statements that find the side inputs.
    bindings: TokenStream,
    /// What the written method is passed for them.
    side_inputs: Vec<TokenStream>,
}

impl Forwarder {
    fn new(written: &ImplItemFn, supplies: &mut Supplies) -> Result<Self> {
        let name = &written.sig.ident;
        if name == "setup" || name == "teardown" {
            return Err(Error::new_spanned(name, format!("`{name}` has no window, so it cannot take a side input")));
        }
        let mut signature = written.sig.clone();
        let (mut bindings, mut own, mut side_inputs) = (TokenStream::new(), Vec::new(), Vec::new());
        for mut input in std::mem::take(&mut signature.inputs) {
            if let FnArg::Typed(parameter) = &mut input {
                match Marked::parse(parameter)? {
                    Some(marked) if marked.role == Role::SideInput => {
                        bindings.extend(marked.binding());
                        side_inputs.extend(supplies.marked(parameter)?);
                        continue;
                    }
                    Some(_) => return Err(Error::new_spanned(parameter, "a CombineFn cannot take a context")),
                    None if side_inputs.is_empty() => {}
                    None => return Err(Error::new_spanned(parameter, "this must come before the side inputs")),
                }
                let variable = format_ident!("__parameter_{}", own.len());
                *parameter.pat = parse_quote!(#variable);
                own.push(variable);
            }
            signature.inputs.push(input);
        }
        let method = parse_quote!(#signature { #bindings Self::#name(self, #(#own,)* #(#side_inputs),*) });
        Ok(Self { method, bindings, side_inputs })
    }
}

/// Spells out `Self::Accumulator` and its like, which are ambiguous outside the trait's `impl`.
fn qualify_associated_types(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let qualify = |index: usize| match &tokens[index..] {
        [TokenTree::Ident(this), TokenTree::Punct(_), TokenTree::Punct(colon), TokenTree::Ident(name), ..]
            if this == "Self" && colon.as_char() == ':' && ASSOCIATED_TYPES.iter().any(|ty| name == ty) =>
        {
            quote!(<#this as ::cofferdam_sdk::CombineFn>)
        }
        [TokenTree::Group(group), ..] => {
            let mut qualified = Group::new(group.delimiter(), qualify_associated_types(group.stream()));
            qualified.set_span(group.span());
            qualified.into_token_stream()
        }
        _ => tokens[index].to_token_stream(),
    };
    (0..tokens.len()).map(qualify).collect()
}
