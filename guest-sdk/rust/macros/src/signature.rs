//! Reads what a function takes and gives from its Rust signature.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, GenericArgument, GenericParam, Pat, PatType, PathArguments, Result, ReturnType, Signature, Type,
};

use crate::lifetimes;

/// The parameters other than `self`.
pub fn parameters(signature: &Signature) -> Result<Vec<&PatType>> {
    if let Some(keyword) = &signature.asyncness {
        return Err(Error::new_spanned(keyword, "a pipeline function cannot be async"));
    }
    if let Some(param) = signature.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_))) {
        return Err(Error::new_spanned(param, "an exported function cannot be generic"));
    }
    Ok(signature
        .inputs
        .iter()
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
        .collect())
}

/// A function's row parameter.
pub struct Input {
    /// The type that is read from the column, into the variable `__row`.
    pub ty: TokenStream,
    /// What the function is passed.
    pub argument: TokenStream,
}

impl Input {
    /// Splits the row from the parameters after it.
    pub fn split(signature: &Signature) -> Result<(Self, Vec<&PatType>)> {
        let parameters = parameters(signature)?;
        let Some((row, rest)) = parameters.split_first() else {
            return Err(Error::new_spanned(signature, "the function needs a parameter for its row"));
        };
        Ok((Self::of(row), rest.to_vec()))
    }

    pub fn of(row: &PatType) -> Self {
        match ungrouped(&row.ty) {
            Type::Reference(reference) if !is_unsized(&reference.elem) => {
                Self { ty: lifetimes::inferred(&reference.elem), argument: quote!(&__row) }
            }
            ty => Self { ty: lifetimes::inferred(ty), argument: quote!(__row) },
        }
    }
}

pub fn is_unsized(ty: &Type) -> bool {
    match ungrouped(ty) {
        Type::Path(ty) => ty.path.is_ident("str"),
        ty => matches!(ty, Type::Slice(_)),
    }
}

/// A parameter's name, without the underscores that say it is unused. `purpose` says why it must have one.
pub fn name_of(parameter: &PatType, purpose: &str) -> Result<String> {
    let Pat::Ident(pattern) = &*parameter.pat else { return Err(Error::new_spanned(&parameter.pat, purpose)) };
    Ok(pattern.ident.unraw().to_string().trim_start_matches('_').to_owned())
}

/// What a function returns when it succeeds, or none if it has no return type.
pub fn success_type(signature: &Signature) -> Option<&Type> {
    let ReturnType::Type(_, ty) = &signature.output else { return None };
    Some(first_type_argument(ty, "Result").unwrap_or(ty))
}

/// Wraps a call to the function so that it gives the success value, or returns the SDK's `Error`.
pub fn propagate(signature: &Signature, call: TokenStream) -> TokenStream {
    match &signature.output {
        ReturnType::Type(_, ty) if first_type_argument(ty, "Result").is_some() => {
            // An error of a foreign type is located here, so the span is the author's.
            let convert =
                quote_spanned!(ty.span()=> ::cofferdam_sdk::__private::returned::Returned(__error).into_error());
            let error = quote_spanned!(ty.span()=> __error);
            quote! {
                #call.map_err(|#error| {
                    #[allow(unused_imports)]
                    use ::cofferdam_sdk::__private::returned::{ByDisplay as _, ByFrom as _};
                    #convert
                })?
            }
        }
        _ => call,
    }
}

/// `T`, if `ty` is `wrapper<T, …>` under any path.
pub fn first_type_argument<'t>(ty: &'t Type, wrapper: &str) -> Option<&'t Type> {
    let Type::Path(ty) = ungrouped(ty) else { return None };
    let segment = ty.path.segments.last().filter(|segment| segment.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    arguments.args.iter().find_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None })
}

/// The last name in a type's path.
pub fn type_name(ty: &Type) -> Option<String> {
    let Type::Path(ty) = ungrouped(ty) else { return None };
    ty.path.segments.last().map(|segment| segment.ident.to_string())
}

/// Sees through the invisible brackets around a type that came from a `macro_rules!` variable.
pub fn ungrouped(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { ungrouped(&group.elem) } else { ty }
}
