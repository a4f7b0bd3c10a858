//! `#[do_fn]`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ImplItem, ImplItemFn, ItemImpl, Pat, PatType, Result, Type};

use crate::export::{Listing, Options, impl_function};
use crate::signature::{Input, Param, first_type_argument, parameters, propagate, ungrouped};
use crate::{lifetimes, setup};

const MAIN_OUTPUT: &str = "out";

pub fn expand(options: Options, mut item: ItemImpl) -> Result<TokenStream> {
    if item.trait_.is_none() {
        return Err(Error::new_spanned(&item.self_ty, "expected `impl DoFn for …`"));
    }
    let Listing { name, doc } = Listing::of_impl(options, &item)?;
    setup::complete(&mut item);
    let finish_bundle = take_method(&mut item, "finish_bundle");
    let process = take_method(&mut item, "process")
        .ok_or_else(|| Error::new_spanned(&item.self_ty, "a DoFn needs a `process` method"))?;

    let mut outputs = Outputs::default();
    let (Input { ty: input, argument: row }, parameters) = Input::split(&process.sig)?;
    let (mut declarations, mut arguments) = (Vec::new(), Vec::new());
    for parameter in parameters {
        if let Some(output) = outputs.declare(parameter, "Output")? {
            arguments.push(quote!(#output.for_row(__context)));
        } else {
            let Param { declaration, argument } = Param::new(&parameter.ty);
            declarations.push(declaration);
            arguments.push(argument);
        }
    }
    let process_call = propagate(&process.sig, quote!(Self::process(__this, #row, #(#arguments),*)));
    let finish = finish_bundle.as_ref().map(|method| call_finish_bundle(method, &mut outputs)).transpose()?;
    if !outputs.has_main() {
        let message = format!("a DoFn needs a main output: `{MAIN_OUTPUT}: &mut Output<…>`");
        return Err(Error::new_spanned(&process.sig, message));
    }

    let Outputs { tags, types, variables } = outputs;
    let signature = quote! {
        ::cofferdam_sdk::__private::Signature::new::<#input, <Self as ::cofferdam_sdk::DoFn>::Args>(
            #name,
            ::cofferdam_sdk::__private::Kind::Do,
            #doc,
        )
        #(.output::<#types>(#tags))*
        #(#declarations)*
    };
    let start = quote! {
        ::cofferdam_sdk::__private::start_do_fn::<Self>(__config, |__this, __bundle| {
            #(let mut #variables = ::cofferdam_sdk::Output::<#types>::new(__bundle);)*
            ::cofferdam_sdk::DoFn::start_bundle(__this)?;
            __bundle.each_row::<#input>(|__row, __context| {
                let () = #process_call;
                ::core::result::Result::Ok(())
            })?;
            #finish
            #(#variables.reply(#tags, __bundle);)*
            ::core::result::Result::Ok(())
        })
    };
    let ty = &item.self_ty;
    let implementation = impl_function(ty, &signature, &start);
    Ok(quote! {
        #item

        impl #ty {
            #process
            #finish_bundle
        }

        #implementation
    })
}

fn take_method(item: &mut ItemImpl, name: &str) -> Option<ImplItemFn> {
    let is_named = |member: &mut ImplItem| matches!(member, ImplItem::Fn(method) if method.sig.ident == name);
    if let ImplItem::Fn(method) = item.items.extract_if(.., is_named).next()? { Some(method) } else { None }
}

fn call_finish_bundle(method: &ImplItemFn, outputs: &mut Outputs) -> Result<TokenStream> {
    let only_outputs = "`finish_bundle` has no row, so it takes only `&mut FinishOutput<…>`";
    let variables = parameters(&method.sig)?
        .into_iter()
        .map(|parameter| {
            outputs.declare(parameter, "FinishOutput")?.ok_or_else(|| Error::new_spanned(parameter, only_outputs))
        })
        .collect::<Result<Vec<_>>>()?;
    let call = propagate(&method.sig, quote!(Self::finish_bundle(__this, #(&mut #variables),*)));
    Ok(quote! {
        #(let mut #variables = #variables.for_finish(__bundle);)*
        let () = #call;
    })
}

/// The outputs that either method names: the main one, then the others in the order of their first mention.
#[derive(Default)]
struct Outputs {
    tags: Vec<String>,
    types: Vec<TokenStream>,
    variables: Vec<Ident>,
}

impl Outputs {
    /// The variable that holds the output, if the parameter is a `&mut wrapper<T>`.
    fn declare(&mut self, parameter: &PatType, wrapper: &str) -> Result<Option<Ident>> {
        let Type::Reference(reference) = ungrouped(&parameter.ty) else { return Ok(None) };
        let Some(ty) = first_type_argument(&reference.elem, wrapper) else { return Ok(None) };
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "an output needs a name, which is its tag"));
        };
        let name = pattern.ident.unraw().to_string();
        let name = name.trim_start_matches('_');
        let variable = format_ident!("__output_{name}");
        if !self.variables.contains(&variable) {
            let (index, tag) = if name == MAIN_OUTPUT { (0, "") } else { (self.tags.len(), name) };
            self.tags.insert(index, tag.to_owned());
            self.types.insert(index, lifetimes::inferred(ty));
            self.variables.insert(index, variable.clone());
        }
        Ok(Some(variable))
    }

    fn has_main(&self) -> bool {
        self.tags.first().is_some_and(String::is_empty)
    }
}
