//! The settings of a Join: which inputs are outer, which fields must be equal, and which come out.

use cofferdam_data::base::{Error, Result, Span};
use cofferdam_data::row::{Field, Schema};

use crate::graph::{Node, Settings};
use crate::operator::Collection;
use crate::transforms::Binder;
use crate::transforms::group::{check_key_fields, input_field};

type Inputs<'a> = &'a [(String, Collection)];

#[derive(Clone)]
pub struct Column {
    /// The input's position.
    pub input: usize,
    pub name: String,
    /// What messages call it, and the setting that they point at.
    pub label: String,
    pub span: Span,
}

impl Column {
    fn new(input: usize, alias: &str, name: &str, span: Span) -> Self {
        Self { input, name: name.to_owned(), label: format!("`{alias}.{name}`"), span }
    }

    /// Its name in the rows of inputs that have been joined.
    pub fn path(&self) -> String {
        format!("{}.{}", self.input, self.name)
    }
}

pub struct Join {
    /// For each input, whether all its rows are kept, matched or not.
    pub is_outer: Vec<bool>,
    /// The input that the others are joined to, one at a time.
    pub first: usize,
    /// Sets of columns that must all be equal.
    equalities: Vec<Vec<Column>>,
    pub equalities_span: Span,
    /// The output's fields.
    pub fields: Vec<(String, Column)>,
}

impl Join {
    pub fn parse(binder: &mut Binder<'_>, settings: Settings<'_>) -> Result<Self> {
        let inputs = &binder.inputs.clone();
        let equalities = settings.require("equalities")?;
        // `right` mirrors `left`, so it starts from the last input. Two inputs give the same rows either way round, and
        // checkpoints hold them in the order given.
        let is_mirrored = inputs.len() > 2 && settings.get("type").and_then(Node::spelling) == Some("right");
        Ok(Self {
            is_outer: settings.read("type", |node| read_type(node, inputs))?.unwrap_or(vec![false; inputs.len()]),
            first: if is_mirrored { inputs.len() - 1 } else { 0 },
            equalities: equalities
                .one_or_many()
                .iter()
                .map(|node| read_equality(binder, node, inputs))
                .collect::<Result<_>>()?,
            equalities_span: equalities.span,
            fields: read_fields(binder, settings.entries("fields")?, inputs)?,
        })
    }

    /// For each equality between two sets of inputs, its columns in each.
    pub fn links(&self, left: &[usize], right: &[usize]) -> impl Iterator<Item = [Vec<&Column>; 2]> {
        let sides = self.equalities.iter().map(move |columns| {
            [left, right].map(|inputs| Vec::from_iter(columns.iter().filter(|column| inputs.contains(&column.input))))
        });
        sides.filter(|sides| sides.iter().all(|columns| !columns.is_empty()))
    }

    /// The columns of all its equalities.
    pub fn keys(&self) -> impl Iterator<Item = &Column> {
        self.equalities.iter().flatten()
    }
}

fn position(alias: &Node, inputs: Inputs<'_>) -> Result<usize> {
    let (name, names) = (alias.text()?, inputs.iter().map(|(name, _)| name));
    names
        .clone()
        .position(|known| known == name)
        .ok_or_else(|| alias.error(format!("there is no input `{name}`")).suggest(name, names))
}

fn column(binder: &mut Binder<'_>, input: usize, node: &Node, inputs: Inputs<'_>) -> Result<Column> {
    let (alias, rows) = &inputs[input];
    input_field(binder, alias, rows, node)?;
    Ok(Column::new(input, alias, node.text()?, node.span))
}

fn read_type(node: &Node, inputs: Inputs<'_>) -> Result<Vec<bool>> {
    if node.is_map() {
        let outer = node.settings("a join's `type`", &["outer"])?.require("outer")?.one_or_many();
        let outer = outer.iter().map(|alias| position(alias, inputs)).collect::<Result<Vec<_>>>()?;
        return Ok((0..inputs.len()).map(|input| outer.contains(&input)).collect());
    }
    let all = inputs.len();
    let kinds = [("inner", (0, 0)), ("left", (0, 1)), ("right", (all - 1, all)), ("outer", (0, all))];
    let (start, end) = node.choice("join type", &kinds)?;
    Ok((0..all).map(|input| (start..end).contains(&input)).collect())
}

/// A column for each of several inputs, or one name that all inputs have.
fn read_equality(binder: &mut Binder<'_>, node: &Node, inputs: Inputs<'_>) -> Result<Vec<Column>> {
    let columns: Vec<Column> = if node.is_map() {
        node.entries()?
            .iter()
            .map(|(alias, name)| column(binder, position(alias, inputs)?, name, inputs))
            .collect::<Result<_>>()?
    } else {
        (0..inputs.len()).map(|input| column(binder, input, node, inputs)).collect::<Result<_>>()?
    };
    if columns.len() < 2 {
        return Err(node.error("an equality needs columns of at least two inputs"));
    }
    let field = |column: &Column| Ok(inputs[column.input].1.schema.select(&column.name)?.to_field(&column.label));
    let fields: Vec<Field> = columns.iter().map(field).collect::<Result<_>>()?;
    check_key_fields(binder, &fields).map_err(|error| error.at(node.span))?;
    Ok(columns)
}

/// An input that is not listed gives all its fields. A name that is taken gets a number, as in Beam's SQL.
fn read_fields(binder: &mut Binder<'_>, listed: &[(Node, Node)], inputs: Inputs<'_>) -> Result<Vec<(String, Column)>> {
    let mut fields: Vec<(String, Column)> = Vec::new();
    let mut unlisted = vec![true; inputs.len()];
    for (alias, wanted) in listed {
        let input = position(alias, inputs)?;
        unlisted[input] = false;
        for (name, source) in crate::transforms::expression::Expression::named(wanted)? {
            if fields.iter().any(|(taken, _)| name.spelling() == Some(taken)) {
                return Err(name
                    .error(format!("the output has two fields `{}`", name.text()?))
                    .help("rename one, as in `{new: old}`"));
            }
            fields.push((name.text()?.to_owned(), column(binder, input, source, inputs)?));
        }
    }
    for (input, (alias, rows)) in inputs.iter().enumerate().filter(|(input, _)| unlisted[*input]) {
        if rows.schema == Schema::Open {
            return Err(Error::invalid(format!(
                "`{alias}` has open rows, so `fields` must say which of its fields to keep"
            )));
        }
        for field in rows.schema.fields() {
            let mut names =
                std::iter::once(field.name.clone()).chain((0..).map(|number| format!("{}{number}", field.name)));
            let name = names.find(|name| fields.iter().all(|(taken, _)| taken != name)).unwrap_or_default();
            fields.push((name, Column::new(input, alias, &field.name, Span::default())));
        }
    }
    Ok(fields)
}
