//! The guest's side of the function ABI. Only `wasm` depends on the target.

mod binding;
mod component;
mod config;
mod dispatcher;
mod failure;
mod page;
mod part;
mod signature;
#[cfg(target_arch = "wasm32")]
pub mod wasm;

pub use component::{Component, Export};
pub use config::Config;
pub use dispatcher::{Dispatcher, Instance};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use failure::ItemError;
pub(crate) use failure::{ItemErrors, each_item, set_current_item};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use page::PageAddress;
pub use page::PagedList;
pub use part::Part;
pub(crate) use part::{ColumnWriter, Parts};
pub(crate) use signature::Ability;
pub use signature::{Kind, Signature};
