//! `language: sql` in the engine's own transforms. An expression is compiled alone, and a Combine becomes a query, as in Beam.

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::graph::{Content, Node};
use cofferdam_engine::schema;
use cofferdam_engine::transforms::expression::{Expression, Scope, SqlLanguage};
use cofferdam_engine::transforms::{Binder, Outputs};
use cofferdam_sandbox::FunctionKind;
use datafusion::common::DFSchema;

use crate::expr::{Compiler, converted};
use crate::functions::Functions;
use crate::session::{ONLY_INPUT, Session};
use crate::text::SqlText;
use crate::{transform, types};

pub const SQL_LANGUAGE: SqlLanguage = SqlLanguage { expression, combine };

fn expression(binder: &mut Binder<'_>, node: &Node, scope: Scope<'_>) -> Result<Expression> {
    let (source, output) = if node.is_map() {
        let settings = node.settings("an expression in SQL", &["expression", "output_type"])?;
        (settings.require("expression")?, settings.read("output_type", schema::parse_value)?)
    } else {
        (node, None)
    };
    let text = SqlText::new(binder, source)?;
    let fields = types::arrow_schema(scope.schema).map_err(|error| error.at(source.span))?;
    let schema = DFSchema::try_from(fields).map_err(|error| text.error(error))?;
    let session = Session::new();
    let mut expr = session.expression(&text, &schema)?;
    if let Some(output) = output {
        expr = converted(expr, &output.ty);
    }
    let compiler = Compiler { props: &session.execution_props(), functions: &Functions::default() };
    let compiled = match scope.usage.inline_kind {
        FunctionKind::Filter => compiler.predicate(binder, &expr, &schema),
        _ => compiler.value(binder, &expr, &schema),
    };
    compiled.map_err(|error| error.at(source.span))
}

fn combine(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let group_by = settings.require("group_by")?;
    let mut keys = Vec::new();
    let mut columns = Vec::new();
    for (name, source) in Expression::named(group_by)? {
        let key = if group_by.is_map() { sql_of(source)? } else { quoted(name.text()?) };
        columns.push(format!("{key} as {}", quoted(name.text()?)));
        keys.push((keys.len() + 1).to_string());
    }
    let entries = settings.require("combine")?;
    for (name, entry) in entries.entries()? {
        columns.push(format!("{} as {}", aggregate(name, entry)?, quoted(name.text()?)));
    }
    let mut query = format!("select {} from {ONLY_INPUT}", columns.join(", "));
    if !keys.is_empty() {
        query = format!("{query} group by {}", keys.join(", "));
    }
    transform::bind_query(binder, settings, &Node::new(Content::Text(query), entries.span))
}

/// An entry is a whole aggregate, as `sum(x)`, or the name of one, perhaps with its `value` and with more arguments in `config`.
fn aggregate(name: &Node, entry: &Node) -> Result<String> {
    let settings = entry.is_map().then(|| entry.settings("an entry of `combine`", &["value", "fn"])).transpose()?;
    let function = settings.map_or(Ok(entry), |settings| settings.require("fn"))?;
    let written = function.get("type").unwrap_or(function);
    if written.is_map() {
        return Err(Error::invalid("a component's CombineFn cannot stand beside aggregates in SQL")
            .at(written.span)
            .help("use the transform `Sql`, and list it under `functions`"));
    }
    let written = written.text()?.trim();
    if !written.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Ok(format!("({written}\n)"));
    }
    let mut arguments = vec![match settings.and_then(|settings| settings.get("value")) {
        _ if written == "count" => "*".to_owned(),
        Some(value) => sql_of(value)?,
        None => quoted(name.text()?),
    }];
    for (_, argument) in function.get("config").map(Node::entries).transpose()?.unwrap_or_default() {
        arguments.push(sql_of(argument)?);
    }
    let function = match written {
        "any" => "bool_or",
        "all" => "bool_and",
        "group" => "array_agg",
        "mean" => "avg",
        "count_distinct" => return Ok(format!("count(distinct {})", arguments.join(", "))),
        other => other,
    };
    Ok(format!("{function}({})", arguments.join(", ")))
}

/// The line break ends any comment.
fn sql_of(node: &Node) -> Result<String> {
    let source = node.get("expression").unwrap_or(node);
    Ok(format!("({}\n)", source.spelling().ok_or_else(|| source.expected("an expression in SQL"))?))
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
