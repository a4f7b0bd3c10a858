//! Writes the calls to a DoFn's methods, and gathers what they take.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, PatType, Result, Signature, Type};

use super::finalizer::Finalizer;
use super::methods::Methods;
use super::outputs::{Outputs, Wiring, Wrappers};
use super::splittable::Splittable;
use super::state::State;
use super::timers::Families;
use crate::handle::{Domain, Handle, Kind};
use crate::lifetimes;
use crate::signature::{Input, parameters, propagate, success_type, ungrouped};
use crate::supplies::{Scope, Supplies};

#[derive(Default)]
pub struct Calls {
    pub supplies: Supplies,
    pub state: State,
    pub(super) families: Families,
    splittable: Option<Splittable>,
    finalizer: Option<Finalizer>,
    pub(super) outputs: Outputs,
}

pub struct Process {
    /// The type of a row.
    pub input: TokenStream,
    /// The type of a row of the batch that the method returns, if it returns one.
    pub returned: Option<TokenStream>,
    /// Runs the method over `__bundle`.
    pub run: TokenStream,
}

impl Calls {
    /// Finds what shapes the calls to every method, and refuses what cannot go together.
    pub fn new(methods: &Methods) -> Result<Self> {
        let (splittable, finalizer) = (Splittable::find(methods)?, Finalizer::find(methods)?);
        let mut calls = Self { splittable, finalizer, ..Self::default() };
        let refusal = match methods.scope {
            Scope::Batch => Some("a batch has no one key, so a DoFn with `process_batch` cannot have state or timers"),
            Scope::Row => calls.splittable.as_ref().map(|_| "a splittable DoFn cannot have state or timers"),
        };
        for method in methods.on_timer.iter().map(|(_, method)| method).chain([&methods.process]) {
            for parameter in parameters(method)? {
                let Some(handle) = Handle::parse(parameter)?.filter(Handle::is_keyed) else { continue };
                if let Some(refusal) = refusal {
                    return Err(Error::new_spanned(parameter, refusal));
                }
                calls.supplies.declarations.extend(match handle.kind {
                    Kind::Timer(domain) => calls.families.declare(&handle, domain, methods)?,
                    _ => calls.state.declare(&handle)?,
                });
            }
        }
        Ok(calls)
    }

    pub fn process(&mut self, methods: &Methods) -> Result<Process> {
        let (method, scope) = (&methods.process, methods.scope);
        let (Input { ty: input, argument: row }, parameters) = Input::split(method)?;
        let arguments = parameters.into_iter().map(|parameter| self.argument(parameter, scope, None));
        let (name, arguments) = (&method.ident, arguments.collect::<Result<Vec<_>>>()?);
        let call = propagate(method, quote!(Self::#name(__this, #row, #(#arguments),*)));
        if scope == Scope::Batch {
            return Ok(self.process_batch(method, &input, &call));
        }
        let mut body = quote!(let () = #call;);
        if self.splittable.is_some() {
            body = Splittable::track(method, &body);
        }
        Ok(Process { run: self.each_item(&input, &body), input, returned: None })
    }

    /// What a method is passed for a parameter, given the variable `__index`. `firing` is a timer method's domain.
    pub(super) fn argument(
        &mut self,
        parameter: &PatType,
        scope: Scope,
        firing: Option<Domain>,
    ) -> Result<TokenStream> {
        if let Some(argument) = self.supplies.marked(parameter)? {
            return Ok(argument);
        }
        if let Some(output) = self.outputs.declare(parameter, Wrappers::PROCESS)? {
            return Ok(quote!(::cofferdam_sdk::__private::Sink::for_row(&mut #output, __index)));
        }
        let Some(handle) = Handle::parse(parameter)? else { return Ok(self.supplies.param(&parameter.ty, scope)) };
        match handle.kind {
            Kind::Cell | Kind::Combining => self.state.argument(&handle),
            Kind::Timer(_) => self.families.argument(&handle, firing, &mut self.supplies),
            Kind::Tracker if firing.is_some() => Err(Error::new_spanned(parameter, "a timer has no restriction")),
            Kind::Tracker => Ok(quote!(&mut __tracker)),
            Kind::Finalizer => Ok(quote!(&mut __finalizer)),
        }
    }

    /// Runs `body` for each `__row` of the type `item`, and takes back what one did before it failed.
    pub(super) fn each_item(&mut self, item: &TokenStream, body: &TokenStream) -> TokenStream {
        let mut settle = TokenStream::new();
        if !self.state.is_empty() || !self.families.is_empty() {
            settle.extend(quote!(if __result.is_err() {
                ::cofferdam_sdk::__private::undo(__index);
            }));
        }
        if self.finalizer.is_some() {
            settle.extend(quote!(__finalizer.settle(__result.is_ok());));
        }
        let mut body = quote!(#body ::core::result::Result::Ok(()));
        if !settle.is_empty() {
            body = quote!(let __result = (|| -> ::cofferdam_sdk::Result<()> { #body })(); #settle __result);
        }
        let params = self.supplies.take_params();
        quote! {
            #params
            __bundle.each_row::<#item>(|__row, __index| { #body })?;
        }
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
        let params = self.supplies.take_params();
        let run = quote! {
            #params
            if let ::core::option::Option::Some(__row) = __bundle.batch::<#batch>()? {
                let __index = 0_usize;
                #deliver
            }
        };
        Process { input: row_of(batch), returned, run }
    }

    /// The operations that are not bundles, each with the statements that run it.
    pub fn hooks(&mut self, methods: &Methods, input: &TokenStream) -> Result<Vec<(TokenStream, TokenStream)>> {
        let mut hooks = Vec::new();
        if let Some(splittable) = &self.splittable {
            hooks.push((quote!(Split), splittable.split(methods, input, &mut self.supplies)?));
            hooks.push((quote!(Truncate), splittable.truncate(methods, input, &mut self.supplies)?));
        }
        if let Some(finalizer) = &self.finalizer {
            hooks.push((quote!(Finalize), finalizer.finalize(&mut self.supplies)?));
        }
        Ok(hooks)
    }

    /// All that a bundle opens and then replies with. `returned` and `process` are as for [`Outputs::wire`].
    pub fn wire(&self, returned: Option<&TokenStream>, process: &Signature) -> Result<Wiring> {
        let mut wiring = self.outputs.wire(returned, process)?;
        self.splittable.iter().for_each(|splittable| splittable.wire(&mut wiring));
        self.finalizer.iter().for_each(|finalizer| finalizer.wire(&mut wiring));
        Ok(wiring)
    }
}
