//! The list of functions that a crate exports.

use serde::Serialize;

use super::{Config, Instance, Signature};
use crate::{Function, Result, bail};

const ABI_VERSION: u32 = 1;

pub struct Component {
    pub name: &'static str,
    pub version: &'static str,
    pub license: &'static str,
    pub functions: &'static [Export],
}

/// A [`Function`] with its type erased.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    pub(crate) signature: fn() -> Signature,
    pub(super) start: fn(&Config) -> Result<Box<dyn Instance>>,
}

impl Export {
    pub const fn of<F: Function>() -> Self {
        Self { signature: F::signature, start: F::start }
    }

    pub(super) fn find(functions: &[Self], name: &str) -> Result<Self> {
        let mut named = functions.iter().filter(|function| (function.signature)().name == name);
        match (named.next(), named.next()) {
            (Some(function), None) => Ok(*function),
            (Some(_), Some(_)) => bail!("the component has two functions named `{name}`"),
            (None, _) => bail!("the component has no function named `{name}`"),
        }
    }
}

#[derive(Serialize)]
struct Descriptor {
    abi: u32,
    name: &'static str,
    version: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    license: &'static str,
    sdk: &'static str,
    functions: Vec<Signature>,
}

impl Component {
    pub fn describe(&self) -> String {
        let descriptor = Descriptor {
            abi: ABI_VERSION,
            name: self.name,
            version: self.version,
            license: self.license,
            sdk: concat!("rust ", env!("CARGO_PKG_VERSION")),
            functions: self.functions.iter().map(|function| (function.signature)()).collect(),
        };
        serde_json::to_string(&descriptor).expect("the descriptor has only text keys")
    }
}

/// Lists the functions of the component that this crate builds. Use it once, at the crate's root.
///
/// Each entry is the path of a function, or of a type that is a [`DoFn`](crate::DoFn) or a
/// [`CombineFn`](crate::CombineFn). The component's name, version and licence come from `Cargo.toml`.
#[macro_export]
macro_rules! export {
    ($($function:ty),+ $(,)?) => {
        const _: () = {
            #[allow(dead_code)]
            const COMPONENT: $crate::__private::Component = $crate::__component!($($function),+);

            #[cfg(target_arch = "wasm32")]
            const _: () = {
                use $crate::__private::wasm;

                struct Exports;

                impl wasm::Exports for Exports {
                    const COMPONENT: $crate::__private::Component = COMPONENT;
                }

                wasm::bindings::export_guest!(Exports with_types_in wasm::bindings);
            };
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __component {
    ($($function:ty),+) => {
        $crate::__private::Component {
            name: ::core::env!("CARGO_PKG_NAME"),
            version: ::core::env!("CARGO_PKG_VERSION"),
            license: ::core::env!("CARGO_PKG_LICENSE"),
            functions: const { &[$($crate::__private::Export::of::<$function>()),+] },
        }
    };
}
