//! One entry of `functions`, and how a call's arguments become the one value that a sandboxed function takes.

use std::sync::{Arc, Mutex};

use arrow_array::StructArray;
use arrow_schema::DataType;
use cofferdam_data::base::{Error, Result, sync, text};
use cofferdam_data::row::{Field, Type};
use cofferdam_engine::graph::Node;
use cofferdam_engine::transforms::Binder;
use cofferdam_engine::transforms::call::{FunctionSpec, Language, Usage};
use cofferdam_engine::transforms::errors::Policy;
use cofferdam_sandbox::{Function, FunctionKind};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::expr_fn::named_struct;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};

use crate::text::cause;
use crate::types;

const KINDS: [FunctionKind; 3] = [FunctionKind::Map, FunctionKind::Filter, FunctionKind::Combine];

pub struct DeclaredFunction {
    pub name: String,
    pub kind: FunctionKind,
    pub result: Type,
    /// What it says that it takes, before it knows any argument.
    takes: Type,
    is_inline: bool,
    setting: Setting,
    /// One for each type of argument that it has been called with.
    bound: Mutex<Vec<(Type, Arc<Function>)>>,
}

struct Setting {
    node: Node,
    language: Language,
    policy: Policy,
}

impl Setting {
    fn spec(&self) -> Result<FunctionSpec<'_>> {
        FunctionSpec::parse(&self.node, self.language, &["language", "kind"])
    }

    fn bind(&self, binder: &mut Binder<'_>, inline_kind: FunctionKind, input: Type) -> Result<Arc<Function>> {
        let usage = Usage { inline_kind, by_position: inline_kind != FunctionKind::Combine, ..Usage::of(&KINDS) };
        self.spec()?.bind(binder, input, &self.policy, usage)
    }

    /// Binds it only to learn its types. It will never be called so, and has no place in the report.
    fn probe(&self, binder: &mut Binder<'_>, inline_kind: FunctionKind) -> Result<Arc<Function>> {
        let reported = binder.monitor.metrics().functions.len();
        let function = self.bind(binder, inline_kind, Type::Any);
        binder.monitor.metrics().functions.truncate(reported);
        function
    }
}

impl DeclaredFunction {
    pub fn bind(binder: &mut Binder<'_>, name: &str, node: &Node, policy: &Policy) -> Result<Self> {
        let language = if node.get("language").is_some() { Language::of(node)? } else { binder.language()? };
        let setting = Setting { node: node.clone(), language, policy: policy.clone() };
        let spec = setting.spec()?;
        let kinds = KINDS.map(|kind| (kind.name(), kind));
        let kind = node.get("kind").map(|kind| kind.choice("kind", &kinds)).transpose()?;
        // An expression that combines has a name for what it gets, which is `values`.
        if spec.is_expression() && kind != Some(FunctionKind::Combine) {
            return Err(spec
                .name
                .error("an expression has no parameters for the query to fill")
                .help("give a `callable`, such as `{callable: \"lambda a, b: a + b\"}`"));
        }
        let is_inline = spec.is_inline(binder)?;
        let function = match kind {
            Some(kind) => setting.probe(binder, kind)?,
            // The class of a CombineFn is refused as a Map.
            None if is_inline => setting
                .probe(binder, FunctionKind::Map)
                .or_else(|error| setting.probe(binder, FunctionKind::Combine).map_err(|_| error))?,
            None => setting.probe(binder, FunctionKind::Map)?,
        };
        if let Some(need) = function.need_beyond_rows() {
            return Err(spec.name.error(format!("`{name}` takes {need}, which only the `fn` of a ParDo gets")));
        }
        // Bound to no type, a typed export takes each of its parameters under two spellings.
        let described = function.info.input.as_ref().filter(|_| !function.info.has_sdk());
        Ok(Self {
            name: name.to_owned(),
            kind: function.info.kind,
            result: function.result_type().clone(),
            takes: described.unwrap_or(function.input()).ty.clone(),
            is_inline,
            setting,
            bound: Mutex::default(),
        })
    }

    pub fn bound_to(&self, binder: &mut Binder<'_>, ty: &Type) -> Result<Arc<Function>> {
        let mut bound = sync::lock(&self.bound);
        if let Some((_, function)) = bound.iter().find(|(known, _)| known == ty) {
            return Ok(function.clone());
        }
        let function = self.setting.bind(binder, self.kind, ty.clone())?;
        bound.push((ty.clone(), function.clone()));
        Ok(function)
    }

    /// The value that it is given for `arguments`, and the type of that.
    pub fn argument(&self, arguments: &[Expr], schema: &DFSchema) -> Result<(Expr, Type)> {
        let type_of =
            |expr: &Expr| types::type_of(&expr.get_type(schema).map_err(|error| Error::invalid(cause(&error)))?);
        let types = arguments.iter().map(type_of).collect::<Result<Vec<_>>>()?;
        let arguments = if self.is_inline { with_plain_numbers(arguments, &types) } else { arguments.to_vec() };
        let is_spread = self.is_inline && self.kind != FunctionKind::Combine;
        let names: Option<Vec<String>> = match (&self.takes, &types[..]) {
            _ if is_spread => Some((1..=types.len()).map(|place| format!("arg{place}")).collect()),
            (Type::Struct(fields), [only]) if is_row_for(only, fields) => None,
            (Type::Struct(fields), _) if fields.len() == types.len() => {
                Some(fields.iter().map(|field| field.name.clone()).collect())
            }
            (Type::Struct(fields), _) => {
                let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
                let wanted = format!("{} ({})", text::count(names.len() as u64, "argument"), names.join(", "));
                return Err(self.miscounted(&wanted, types.len()));
            }
            (_, [_]) => None,
            (Type::Any | Type::Map(..), _) => Some(names_of(&arguments)),
            _ => return Err(self.miscounted("1 argument", types.len())),
        };
        let argument = match names {
            Some(names) if names.is_empty() => lit(ScalarValue::Struct(StructArray::new_empty_fields(1, None).into())),
            Some(names) => {
                named_struct(names.into_iter().zip(arguments).flat_map(|(name, value)| [lit(name), value]).collect())
            }
            None => arguments[0].clone(),
        };
        let ty = type_of(&argument)?;
        Ok((argument, ty))
    }

    fn miscounted(&self, wanted: &str, given: usize) -> Error {
        Error::invalid(format!("`{}` takes {wanted}, and the query gives it {given}", self.name))
    }

    /// The engine's refusal of an argument's type, without its advice on readers.
    pub fn unsuited(&self, refusal: &Error) -> Error {
        Error::invalid(format!("in the call of `{}`, {}", self.name, refusal.message()))
            .help("CAST changes an argument's type")
    }
}

/// Whether one argument of type `ty` is the whole row of a function that takes `fields`, and not the first of those.
fn is_row_for(ty: &Type, fields: &[Field]) -> bool {
    match (ty, fields) {
        (Type::Struct(given), [only]) => given.iter().any(|field| field.name == only.name),
        (_, [_]) => false,
        _ => matches!(ty, Type::Struct(_) | Type::Map(..) | Type::Any),
    }
}

/// A literal such as `0.5` is a decimal, which Python will not multiply by a float. It stays one only beside other decimals.
fn with_plain_numbers(arguments: &[Expr], types: &[Type]) -> Vec<Expr> {
    let is_literal = |argument: &Expr| matches!(argument.clone().unalias(), Expr::Literal(..));
    let decimals = || arguments.iter().zip(types).filter(|(_, ty)| matches!(ty, Type::Decimal { .. }));
    let are_all_literals = decimals().all(|(argument, _)| is_literal(argument));
    let plain = |(argument, ty): (&Expr, &Type)| match ty {
        Type::Decimal { scale: 1.. } if are_all_literals => cast(argument.clone(), DataType::Float64),
        _ => argument.clone(),
    };
    arguments.iter().zip(types).map(plain).collect()
}

/// For a function that takes any row: a column keeps its name, and another argument is called by its place.
fn names_of(arguments: &[Expr]) -> Vec<String> {
    let mut names = Vec::new();
    for (place, argument) in (1..).zip(arguments) {
        let own = argument.try_as_col().map(|column| column.name.clone()).filter(|name| !names.contains(name));
        names.push(own.unwrap_or_else(|| format!("arg{place}")));
    }
    names
}
