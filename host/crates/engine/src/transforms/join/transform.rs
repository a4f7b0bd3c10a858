//! `Join`: an equi-join of two or more inputs in each window, two at a time. As in SQL, a null key matches nothing.
//!
//! A row on its way has a field `N.name` for each field of input `N` that is still needed. Where rows may be late, it has
//! a struct `N` of that input's whole row instead, so that they can be kept as they came.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Schema, Selector};
use cofferdam_data::window::{Firing, Windowing};

use super::equi_join::{estimate_pairs, is_table, lookup_table};
use super::kind::JoinSide;
use super::spec::{Column, Join};
use super::{EquiJoin, JoinColumn, JoinKind};
use crate::operator::{Collection, Passage, Predicate, Projection};
use crate::registry::TransformType;
use crate::transforms::group::{SideKey, check_windows};
use crate::transforms::late::LateRows;
use crate::transforms::{Binder, Outputs, Reads, flatten};

pub const JOIN: TransformType =
    TransformType { name: "Join", keys: &[&["type", "equalities", "fields", LateRows::KEY]], bind };

/// The rows of one input, or of several that have been joined.
struct Partial {
    inputs: Vec<usize>,
    rows: Collection,
}

/// The output columns of one step that are there only for the Join's own output, and where to say which can be left out.
struct Optional {
    columns: Vec<(usize, String)>,
    unused: Arc<OnceLock<BTreeSet<usize>>>,
}

struct Joining {
    join: Join,
    inputs: Vec<(String, Collection)>,
    /// Whether a stream's rows look up the inputs that are tables.
    has_lookups: bool,
    carries_whole_rows: bool,
    late: Vec<Collection>,
    optional: Vec<Optional>,
}

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let inputs = binder.inputs.clone();
    // A stream that has a trigger in the global window is grouped with the other inputs, pane by pane.
    let looks_up = |rows: &Collection| rows.windowing != Windowing::Global || rows.firing.trigger.is_default();
    let has_lookups = inputs.iter().any(|(_, rows)| rows.is_stream && looks_up(rows));
    let grouped: Vec<_> = inputs.iter().filter(|(_, rows)| !(has_lookups && is_table(rows))).cloned().collect();
    check_windows(binder, &grouped)?;
    let refires = grouped.iter().any(|(_, rows)| rows.is_stream && !rows.firing.fires_once());
    if grouped.len() > 2 && (refires || grouped[0].1.windowing.merges()) {
        let rows = if refires { "streams with a trigger or lateness" } else { "rows in sessions" };
        return Err(Error::invalid(format!("{rows} can be joined only two inputs at a time"))
            .help("CoGroupByKey takes any number of such inputs"));
    }
    let may_be_late = grouped.len() > 1 && grouped.iter().any(|(_, rows)| rows.is_stream);
    let carries_whole_rows =
        may_be_late || settings.get(LateRows::KEY).is_some() || binder.environment.estimates.is_none();
    let join = Join::parse(binder, settings)?;
    let mut joining = Joining { join, inputs, has_lookups, carries_whole_rows, late: Vec::new(), optional: Vec::new() };

    let mut partials: Vec<Partial> =
        joining.chain()?.into_iter().map(|input| joining.enter(binder, input)).collect::<Result<_>>()?;
    while partials.len() > 1 {
        let (left, right) = joining.cheapest_pair(&partials).unwrap_or((0, 1));
        let right = partials.remove(right);
        partials[left] = joining.join_two(binder, &partials[left], &right)?;
    }

    let rows = &partials[0].rows;
    let fields = joining.join.fields.iter().map(|(name, column)| Ok((name.clone(), select(rows, column)?)));
    let output = project(binder, "", rows, fields.collect::<Result<_>>()?);
    let late = (!joining.late.is_empty()).then(|| flatten::union(binder, &joining.late)).transpose()?;
    if !carries_whole_rows {
        binder.reads = Some(Reads::Each(Box::new(move |needed| joining.narrow(needed))));
    }
    LateRows::attach(binder, late, output.into())
}

impl Joining {
    /// The inputs in the order that the manual gives: each is the first that an equality links to those before it.
    fn chain(&self) -> Result<Vec<usize>> {
        let mut chain = vec![self.join.first];
        while let Some(first) = (0..self.inputs.len()).find(|input| !chain.contains(input)) {
            let is_linked =
                |input: &usize| !chain.contains(input) && self.join.links(&chain, &[*input]).next().is_some();
            let Some(next) = (0..self.inputs.len()).find(is_linked) else {
                let [unlinked, start] = [first, self.join.first].map(|input| &self.inputs[input].0);
                return Err(Error::invalid(format!("no equality links `{unlinked}` to `{start}`"))
                    .at(self.join.equalities_span));
            };
            chain.push(next);
        }
        Ok(chain)
    }

    fn enter(&self, binder: &mut Binder<'_>, input: usize) -> Result<Partial> {
        let rows = &self.inputs[input].1;
        let schema = rows.schema.clone();
        let rows = if self.carries_whole_rows {
            let wrapped = Schema::Fixed([Field::new(input.to_string(), schema.row_type())].into());
            binder.stateless("wrap", rows, wrapped, move |batch, out| {
                out.emit(batch.with_columns(vec![schema.rows(&batch)?]))
            })
        } else {
            let columns = self.join.fields.iter().map(|(_, column)| column).chain(self.join.keys());
            let own = columns.filter(|column| column.input == input).map(|column| (column.path(), &column.name));
            let fields = BTreeSet::from_iter(own).into_iter().map(|(path, name)| Ok((path, schema.select(name)?)));
            project(binder, "select", rows, fields.collect::<Result<_>>()?)
        };
        Ok(Partial { inputs: vec![input], rows })
    }

    /// The two whose join is likely to be smallest. None if the order is fixed, or their sizes are not known.
    fn cheapest_pair(&self, partials: &[Partial]) -> Option<(usize, usize)> {
        if self.carries_whole_rows || self.join.is_outer.contains(&true) {
            return None;
        }
        let mut sizes = Vec::new();
        for (position, right) in partials.iter().enumerate() {
            for (earlier, left) in partials[..position].iter().enumerate() {
                let keys = self.keys(left, right).ok()?;
                if !keys[0].is_empty() {
                    sizes.push((estimate_pairs([&left.rows, &right.rows], &keys)?.rows, (earlier, position)));
                }
            }
        }
        sizes.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pair)| pair)
    }

    fn keys(&self, left: &Partial, right: &Partial) -> Result<[Vec<SideKey>; 2]> {
        let mut keys = [Vec::new(), Vec::new()];
        for link in self.join.links(&left.inputs, &right.inputs) {
            for ((keys, mut columns), Partial { inputs, rows }) in keys.iter_mut().zip(link).zip([left, right]) {
                // After an outer join, any of the inputs may be the one that has the key.
                if !self.carries_whole_rows && !self.has_outer(inputs) {
                    columns.truncate(1);
                }
                let fields = columns.iter().map(|column| select(rows, column)).collect::<Result<_>>()?;
                let labels: Vec<_> = columns.iter().map(|column| column.label.as_str()).collect();
                keys.push(SideKey { fields, label: labels.join(" or "), span: columns[0].span });
            }
        }
        Ok(keys)
    }

    /// Once an outer input has been joined, each row so far holds a row that must be kept.
    fn has_outer(&self, inputs: &[usize]) -> bool {
        inputs.iter().any(|&input| self.join.is_outer[input])
    }

    fn join_two(&mut self, binder: &mut Binder<'_>, left: &Partial, right: &Partial) -> Result<Partial> {
        let inputs = [&left.inputs[..], &right.inputs].concat();
        let others: Vec<usize> = (0..self.inputs.len()).filter(|input| !inputs.contains(input)).collect();
        let later_keys: Vec<String> =
            self.join.links(&inputs, &others).flat_map(|[own, _]| own).map(Column::path).collect();
        let mut output = Vec::new();
        let mut optional = Vec::new();
        for (side, Partial { rows, .. }) in JoinSide::BOTH.into_iter().zip([left, right]) {
            for (position, name) in rows.schema.names().map(str::to_owned).enumerate() {
                if !self.carries_whole_rows && !later_keys.contains(&name) {
                    if self.join.fields.iter().all(|(_, column)| column.path() != name) {
                        continue;
                    }
                    optional.push((output.len(), name.clone()));
                }
                output.push((name, JoinColumn::of(side, position)));
            }
        }
        let is_lookup = self.has_lookups && lookup_table(&left.rows, &right.rows).is_some();
        let join = EquiJoin {
            kind: JoinKind::keeping(self.has_outer(&left.inputs), self.has_outer(&right.inputs)),
            left: left.rows.clone(),
            right: right.rows.clone(),
            keys: Vec::new(),
            nulls_match: false,
            residual: None,
            output,
        };
        let joined = join.add_steps_by(binder, self.keys(left, right)?, self.carries_whole_rows && !is_lookup)?;
        if let Some(late) = &joined.late {
            self.late.push(self.name_late_rows(binder, late, left, right)?);
        }
        self.optional.push(Optional { columns: optional, unused: joined.unused });
        Ok(Partial { inputs, rows: joined.rows })
    }

    /// Gives late rows a field for each input that they may be from, under that input's name.
    fn name_late_rows(
        &self,
        binder: &mut Binder<'_>,
        late: &Collection,
        left: &Partial,
        right: &Partial,
    ) -> Result<Collection> {
        let mut fields = Vec::new();
        for (side, Partial { inputs, .. }) in [("left", left), ("right", right)] {
            for &input in inputs {
                fields.push((self.inputs[input].0.clone(), late.schema.select(&format!("{side}.{input}"))?));
            }
        }
        Ok(Collection { firing: Firing::default(), ..project(binder, "late", late, fields) })
    }

    /// Leaves out the fields that are not `needed` of the output, and says what that leaves of each input.
    fn narrow(&self, needed: Option<&Projection>) -> Vec<Option<Projection>> {
        let fields = self.join.fields.iter().filter(|(name, _)| needed.is_none_or(|needed| needed.has(name)));
        let given: Vec<&Column> = fields.map(|(_, column)| column).collect();
        let paths: BTreeSet<String> = given.iter().map(|column| column.path()).collect();
        for Optional { columns, unused } in &self.optional {
            let left_out = columns.iter().filter(|(_, path)| !paths.contains(path));
            unused.get_or_init(|| left_out.map(|(position, _)| *position).collect());
        }
        let of_input = |(input, (_, rows)): (usize, &(String, Collection))| {
            let own = given.iter().copied().chain(self.join.keys()).filter(|column| column.input == input);
            // Open rows have no field that could be named here, so they give none, which is everything.
            let fields = own.map(|column| Some(rows.schema.select(&column.name).ok()?.field(&rows.schema)?.to_owned()));
            let quotes_rows = needed.is_some_and(|needed| needed.quotes_rows);
            Some(Projection { fields: fields.collect::<Option<_>>()?, quotes_rows })
        };
        self.inputs.iter().enumerate().map(of_input).collect()
    }
}

fn select(rows: &Collection, column: &Column) -> Result<Selector> {
    rows.schema.select(&column.path())
}

/// Adds a step that gives some fields of `rows`, under new names.
fn project(
    binder: &mut Binder<'_>,
    role: &'static str,
    rows: &Collection,
    fields: Vec<(String, Selector)>,
) -> Collection {
    let schema = Schema::Fixed(fields.iter().map(|(name, field)| field.to_field(name)).collect());
    let renamings = fields.iter().filter_map(|(name, field)| Some((name.as_str(), field.field(&rows.schema)?)));
    let estimate = rows.estimate.as_ref().map(|estimate| estimate.renamed(renamings));
    let passage = Passage::mapping(fields.iter().map(|(_, field)| field.position()).collect(), Predicate::NEVER);
    let projected = binder.stateless(role, rows, schema, move |batch, out| {
        out.emit(batch.with_columns(fields.iter().map(|(_, field)| field.get(&batch)).collect::<Result<_>>()?))
    });
    binder.describe(projected.outlet.step, passage);
    Collection { estimate, ..projected }
}
