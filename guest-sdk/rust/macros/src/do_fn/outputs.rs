//! The outputs that a DoFn's methods name.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, PatType, Result, Type};

use crate::lifetimes;
use crate::signature::{first_type_argument, name_of, ungrouped};

pub const MAIN_OUTPUT: &str = "out";

/// What a method calls the type of a named output, and that of the outputs whose tags are chosen at run time.
pub struct Wrappers(&'static str, &'static str);

impl Wrappers {
    pub const PROCESS: Self = Self("Output", "TaggedOutput");
    pub const FINISH: Self = Self("FinishOutput", "FinishTaggedOutput");
}

#[derive(Default)]
pub struct Outputs {
    /// The main one, then the others in the order of their first mention.
    named: Vec<Named>,
    /// The item type of the `TaggedOutput`.
    tagged: Option<TokenStream>,
}

struct Named {
    tag: String,
    ty: TokenStream,
    variable: Ident,
}

impl Outputs {
    /// The variable that holds the output, if the parameter is one.
    pub fn declare(&mut self, parameter: &PatType, Wrappers(named, tagged): Wrappers) -> Result<Option<Ident>> {
        let Type::Reference(reference) = ungrouped(&parameter.ty) else { return Ok(None) };
        if let Some(ty) = first_type_argument(&reference.elem, tagged) {
            self.tagged.get_or_insert_with(|| lifetimes::inferred(ty));
            return Ok(Some(format_ident!("__tagged")));
        }
        let Some(ty) = first_type_argument(&reference.elem, named) else { return Ok(None) };
        let name = name_of(parameter, "an output needs a name, which is its tag")?;
        let variable = format_ident!("__output_{name}");
        if self.named.iter().all(|output| output.variable != variable) {
            let (index, tag) = if name == MAIN_OUTPUT { (0, String::new()) } else { (self.named.len(), name) };
            self.named.insert(index, Named { tag, ty: lifetimes::inferred(ty), variable: variable.clone() });
        }
        Ok(Some(variable))
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.tagged.is_none()
    }

    /// `returned` is the row type of the batch that `process_batch` returns. An error points at `process`.
    pub fn wire(&self, returned: Option<&TokenStream>, process: &syn::Signature) -> Result<Wiring> {
        let mut wiring = Wiring::default();
        let mut reserved: Vec<_> = self.named.iter().map(|output| output.tag.as_str()).collect();
        match (reserved.contains(&""), returned, &self.tagged) {
            (true, None, _) => {}
            (true, Some(_), _) => {
                let message = format!("the returned batch is the main output, so no method can take `{MAIN_OUTPUT}`");
                return Err(Error::new_spanned(&process.output, message));
            }
            (false, Some(ty), _) => {
                reserved.push("");
                wiring.declarations.extend(quote!(.output::<#ty>("")));
            }
            (false, None, Some(ty)) => wiring.declarations.extend(quote!(.output::<#ty>(""))),
            (false, None, None) => {
                let message = format!("a DoFn needs a main output: `{MAIN_OUTPUT}: &mut Output<…>`");
                return Err(Error::new_spanned(process, message));
            }
        }
        for Named { tag, ty, variable } in &self.named {
            wiring.declarations.extend(quote!(.output::<#ty>(#tag)));
            wiring.open.extend(quote!(let mut #variable = ::cofferdam_sdk::Output::<#ty>::new(__bundle);));
            wiring.reply.extend(quote!(#variable.reply(#tag, __bundle);));
        }
        if let Some(ty) = &self.tagged {
            wiring.declarations.extend(quote!(.tagged_output::<#ty>()));
            wiring
                .open
                .extend(quote!(let mut __tagged = ::cofferdam_sdk::TaggedOutput::<#ty>::new(&[#(#reserved),*]);));
            wiring.reply.extend(quote!(__tagged.reply(__bundle);));
        }
        Ok(wiring)
    }
}

#[derive(Default)]
pub struct Wiring {
    /// Calls to chain onto the SDK's `Signature`.
    pub declarations: TokenStream,
    /// Statements for the start of `__bundle`.
    pub open: TokenStream,
    /// Statements for its end.
    pub reply: TokenStream,
}
