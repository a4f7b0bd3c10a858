//! The parameters through which a DoFn reaches its state, timers, tracker and finalizer.

use proc_macro2::TokenStream;
use syn::{Error, PatType, Result, Type};

use crate::signature::{name_of, type_name, ungrouped};
use crate::{lifetimes, mark};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Any state but combining state.
    Cell,
    Combining,
    Timer(Domain),
    Tracker,
    Finalizer,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Event,
    Processing,
}

pub struct Handle<'a> {
    pub kind: Kind,
    pub parameter: &'a PatType,
    /// The type behind the reference.
    pub referent: &'a Type,
}

impl<'a> Handle<'a> {
    /// A parameter is known by the last name in its type's path.
    pub fn parse(parameter: &'a PatType) -> Result<Option<Self>> {
        let (referent, is_reference) = match ungrouped(&parameter.ty) {
            Type::Reference(reference) => (&*reference.elem, true),
            ty => (ty, false),
        };
        let name = type_name(referent).filter(|_| !mark::has_role(parameter)).unwrap_or_default();
        if let Some(stray) = mark::combine_with(parameter).find(|_| name != "CombiningState") {
            return Err(Error::new_spanned(stray, "only a `CombiningState` has a CombineFn"));
        }
        let kind = match name.as_str() {
            "ValueState" | "BagState" | "SetState" | "MapState" => Kind::Cell,
            "CombiningState" => Kind::Combining,
            "EventTimer" => Kind::Timer(Domain::Event),
            "ProcessingTimer" => Kind::Timer(Domain::Processing),
            "Tracker" => Kind::Tracker,
            "Finalizer" => Kind::Finalizer,
            _ => return Ok(None),
        };
        if !is_reference {
            return Err(Error::new_spanned(&parameter.ty, format!("`{name}` is only lent, so take it by `&mut`")));
        }
        Ok(Some(Self { kind, parameter, referent }))
    }

    /// The first of these parameters that is of this kind.
    pub fn find(kind: Kind, parameters: &[&'a PatType]) -> Result<Option<Self>> {
        let handles = parameters.iter().filter_map(|parameter| Self::parse(parameter).transpose());
        Ok(handles.collect::<Result<Vec<_>>>()?.into_iter().find(|handle| handle.kind == kind))
    }

    /// Whether it belongs to a key and a window.
    pub fn is_keyed(&self) -> bool {
        matches!(self.kind, Kind::Cell | Kind::Combining | Kind::Timer(_))
    }

    pub fn name(&self) -> Result<String> {
        name_of(self.parameter, "state and timers need a name, by which the host keeps them")
    }

    pub fn ty(&self) -> TokenStream {
        lifetimes::inferred(self.referent)
    }

    pub fn differs_from_before(&self, name: &str) -> Error {
        Error::new_spanned(self.parameter, format!("`{name}` must have the same type in every method"))
    }
}
