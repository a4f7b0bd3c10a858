//! `#[do_fn]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ImplItem, ImplItemFn, ItemImpl, Result, Signature, Type};

use crate::export::{Listing, Options, impl_function};
use crate::outputs::{Outputs, Wiring, Wrappers};
use crate::signature::{Input, parameters, propagate, success_type, ungrouped};
use crate::supplies::{Scope, Supplies};
use crate::{lifetimes, mark, setup};

pub fn expand(options: Options, mut item: ItemImpl) -> Result<TokenStream> {
    if item.trait_.is_none() {
        return Err(Error::new_spanned(&item.self_ty, "expected `impl DoFn for …`"));
    }
    let Listing { name, doc } = Listing::of_impl(options, &item)?;
    setup::complete(&mut item);
    let (process, scope) = take_process(&mut item)?;
    let start_bundle = take_method(&mut item, |method| method.ident == "start_bundle" && method.inputs.len() > 1);
    let finish_bundle = take_method(&mut item, |method| method.ident == "finish_bundle");

    let mut calls = Calls::default();
    let Process { input, returned, run } = calls.process(&process.sig, scope)?;
    let start = calls.start_bundle(start_bundle.as_ref().map(|method| &method.sig))?;
    let finish = finish_bundle.as_ref().map(|method| calls.finish_bundle(&method.sig)).transpose()?;
    let Wiring { declarations: outputs, open, reply } = calls.outputs.wire(returned.as_ref(), &process.sig)?;
    let Supplies { declarations, per_instance, per_bundle, .. } = calls.supplies;

    let signature = quote! {
        ::cofferdam_sdk::__private::Signature::new::<#input, <Self as ::cofferdam_sdk::DoFn>::Args>(
            #name,
            ::cofferdam_sdk::__private::Kind::Do,
            #doc,
        )
        #outputs
        #declarations
    };
    let start = quote! {
        #per_instance
        ::cofferdam_sdk::__private::start_do_fn::<Self>(__config, move |__this, __bundle| {
            #per_bundle
            #open
            #start
            #run
            #finish
            #reply
            ::core::result::Result::Ok(())
        })
    };
    let ty = &item.self_ty;
    let implementation = impl_function(ty, &signature, &start);
    let mut methods: Vec<_> = [start_bundle, Some(process), finish_bundle].into_iter().flatten().collect();
    methods.iter_mut().for_each(|method| mark::strip(&mut method.sig));
    Ok(quote! {
        #item

        impl #ty {
            #(#methods)*
        }

        #implementation
    })
}

fn take_process(item: &mut ItemImpl) -> Result<(ImplItemFn, Scope)> {
    let [by_row, by_batch] = ["process", "process_batch"].map(|name| take_method(item, |method| method.ident == name));
    match (by_row, by_batch) {
        (Some(method), None) => Ok((method, Scope::Row)),
        (None, Some(method)) => Ok((method, Scope::Batch)),
        _ => Err(Error::new_spanned(&item.self_ty, "a DoFn needs a `process` or a `process_batch` method, not both")),
    }
}

fn take_method(item: &mut ItemImpl, is_wanted: impl Fn(&Signature) -> bool) -> Option<ImplItemFn> {
    let is_wanted = |member: &mut ImplItem| matches!(member, ImplItem::Fn(method) if is_wanted(&method.sig));
    if let ImplItem::Fn(method) = item.items.extract_if(.., is_wanted).next()? { Some(method) } else { None }
}

/// Writes the calls to a DoFn's methods, and gathers what they take.
#[derive(Default)]
struct Calls {
    outputs: Outputs,
    supplies: Supplies,
}

struct Process {
    /// The type of a row.
    input: TokenStream,
    /// The type of a row of the batch that the method returns, if it returns one.
    returned: Option<TokenStream>,
    /// Runs the method over `__bundle`.
    run: TokenStream,
}

impl Calls {
    fn process(&mut self, method: &Signature, scope: Scope) -> Result<Process> {
        let (Input { ty: input, argument: row }, parameters) = Input::split(method)?;
        let mut arguments = Vec::new();
        for parameter in parameters {
            arguments.push(if let Some(argument) = self.supplies.marked(parameter)? {
                argument
            } else if let Some(output) = self.outputs.declare(parameter, Wrappers::PROCESS)? {
                quote!(#output.for_row(__index))
            } else {
                self.supplies.param(&parameter.ty, scope)
            });
        }
        let name = &method.ident;
        let call = propagate(method, quote!(Self::#name(__this, #row, #(#arguments),*)));
        if scope == Scope::Batch {
            return Ok(self.process_batch(method, &input, &call));
        }
        let run = quote! {
            __bundle.each_row::<#input>(|__row, __index| {
                let () = #call;
                ::core::result::Result::Ok(())
            })?;
        };
        Ok(Process { input, returned: None, run })
    }

    fn process_batch(&mut self, method: &Signature, batch: &TokenStream, call: &TokenStream) -> Process {
        if !self.outputs.is_empty() {
            self.supplies.declarations.extend(quote!(.one_window()));
        }
        let row_of = |batch: &TokenStream| quote_spanned!(batch.span()=> <#batch as ::cofferdam_sdk::Batch>::Row);
        let is_unit = |ty: &Type| matches!(ungrouped(ty), Type::Tuple(tuple) if tuple.elems.is_empty());
        let returned = success_type(method).filter(|ty| !is_unit(ty)).map(|ty| row_of(&lifetimes::inferred(ty)));
        let deliver = match returned {
            Some(_) => quote!(let __returned = #call; __bundle.answer_each_row(&__returned)?;),
            None => quote!(let () = #call;),
        };
        let run = quote! {
            if let ::core::option::Option::Some(__row) = __bundle.batch::<#batch>()? {
                let __index = 0_usize;
                #deliver
            }
        };
        Process { input: row_of(batch), returned, run }
    }

    /// `method` is none if the trait's own signature will do.
    fn start_bundle(&mut self, method: Option<&Signature>) -> Result<TokenStream> {
        let Some(method) = method else { return Ok(quote!(::cofferdam_sdk::DoFn::start_bundle(__this)?;)) };
        let no_row = "`start_bundle` has no row, so it takes only side inputs and contexts";
        let mut arguments = Vec::new();
        for parameter in parameters(method)? {
            arguments.push(self.supplies.marked(parameter)?.ok_or_else(|| Error::new_spanned(parameter, no_row))?);
        }
        let call = propagate(method, quote!(Self::start_bundle(__this, #(#arguments),*)));
        Ok(quote!(let () = #call;))
    }

    fn finish_bundle(&mut self, method: &Signature) -> Result<TokenStream> {
        let no_row = "`finish_bundle` has no row, so it takes only `&mut FinishOutput<…>`, \
                      `&mut FinishTaggedOutput<…>`, side inputs and contexts";
        let (mut outputs, mut arguments) = (Vec::new(), Vec::new());
        for parameter in parameters(method)? {
            if let Some(argument) = self.supplies.marked(parameter)? {
                arguments.push(argument);
            } else if let Some(output) = self.outputs.declare(parameter, Wrappers::FINISH)? {
                arguments.push(quote!(&mut #output));
                outputs.push(output);
            } else {
                return Err(Error::new_spanned(parameter, no_row));
            }
        }
        let call = propagate(method, quote!(Self::finish_bundle(__this, #(#arguments),*)));
        Ok(quote! {
            #(let mut #outputs = #outputs.for_finish(__bundle);)*
            let () = #call;
        })
    }
}
