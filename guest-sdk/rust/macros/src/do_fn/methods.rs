//! The methods of a DoFn that pick their own parameters, and so cannot stay in the trait's `impl`.

use proc_macro2::Ident;
use syn::{Attribute, Error, ImplItem, ImplItemFn, ItemImpl, Result, Signature};

use super::splittable;
use crate::mark;
use crate::supplies::Scope;

const HOOKS: [&str; 4] = ["process", "process_batch", "finish_bundle", "finalize"];

pub struct Methods {
    /// All of them, without the attributes that the compiler does not know.
    pub inherent: Vec<ImplItemFn>,
    /// `process` or `process_batch`.
    pub process: Signature,
    pub scope: Scope,
    pub unbounded: Option<Attribute>,
    /// Each timer's name and method.
    pub on_timer: Vec<(Ident, Signature)>,
    hooks: Vec<Signature>,
}

impl Methods {
    pub fn take_from(item: &mut ItemImpl) -> Result<Self> {
        let (mut inherent, mut hooks, mut on_timer, mut unbounded) = (Vec::new(), Vec::new(), Vec::new(), None);
        for member in item.items.extract_if(.., |member| matches!(member, ImplItem::Fn(method) if is_free(method))) {
            let ImplItem::Fn(mut method) = member else { continue };
            if let Some(mark) = take_attribute(&mut method, "unbounded") {
                if method.sig.ident != "process" {
                    return Err(Error::new_spanned(mark, "`#[unbounded]` goes on `process`"));
                }
                unbounded = Some(mark);
            }
            match take_attribute(&mut method, "on_timer") {
                Some(mark) => on_timer.push((timer_name(&mark)?, method.sig.clone())),
                None => hooks.push(method.sig.clone()),
            }
            mark::strip(&mut method.sig);
            inherent.push(method);
        }
        let named = |name| hooks.iter().find(|hook| hook.ident == name).cloned();
        let (process, scope) = match (named("process"), named("process_batch")) {
            (Some(method), None) => (method, Scope::Row),
            (None, Some(method)) => (method, Scope::Batch),
            _ => {
                let message = "a DoFn needs a `process` or a `process_batch` method, not both";
                return Err(Error::new_spanned(&item.self_ty, message));
            }
        };
        Ok(Self { inherent, process, scope, unbounded, on_timer, hooks })
    }

    pub fn named(&self, name: &str) -> Option<&Signature> {
        self.hooks.iter().find(|hook| hook.ident == name)
    }
}

fn is_free(ImplItemFn { attrs, sig, .. }: &ImplItemFn) -> bool {
    HOOKS.iter().chain(&splittable::HOOKS).any(|name| sig.ident == name)
        || (sig.ident == "start_bundle" && sig.inputs.len() > 1)
        || attrs.iter().any(|attribute| attribute.path().is_ident("on_timer"))
}

fn take_attribute(method: &mut ImplItemFn, name: &str) -> Option<Attribute> {
    method.attrs.extract_if(.., |attribute| attribute.path().is_ident(name)).next()
}

fn timer_name(mark: &Attribute) -> Result<Ident> {
    let expected = "expected `#[on_timer(NAME)]`, with the name of the timer's parameter";
    mark.parse_args().map_err(|_| Error::new_spanned(mark, expected))
}
