//! IN and NOT IN with a subquery, where nulls matter. A value that equals no row is still not known to be absent, if it or
//! one of the rows is null.
//!
//! The engine has a join for the plainest NOT IN. Any other takes three joins that each mark the rows with a match: one for
//! equal values, one for the subquery's nulls, and one for the nulls among the values sought.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use cofferdam_data::base::Result;
use cofferdam_data::window::Windowing;
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::join::JoinKind;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{Expr, lit, when};

use super::join::Pairing;
use super::{Lowering, Relation, columns};

impl Lowering<'_, '_> {
    /// The first `values` keys are what IN compares. The others choose the subquery's rows for each row.
    pub fn null_aware(
        &mut self,
        pairing: Pairing,
        kind: JoinKind,
        values: usize,
        output: &DFSchema,
    ) -> Result<Collection> {
        let is_anti = matches!(kind, JoinKind::Anti);
        let is_plain = |side: &Relation| !side.rows.is_stream && side.rows.windowing == Windowing::Global;
        let is_local = !self.binder.is_distributed() && is_plain(&pairing.left) && is_plain(&pairing.right);
        if is_anti && is_local && pairing.keys.len() == 1 && pairing.condition.is_none() {
            return self.pair(&pairing, JoinKind::NullAwareAnti, output);
        }
        let (values, scope) = pairing.keys.split_at(values.min(pairing.keys.len()));
        let has_null = |side: fn(&(Expr, Expr)) -> &Expr| {
            disjunction(values.iter().map(|pair| side(pair).clone().is_null())).unwrap_or(lit(false))
        };
        // With one value, a null on either side is doubt enough.
        let may_equal = values
            .iter()
            .filter(|_| values.len() > 1)
            .map(|(left, right)| left.clone().eq(right.clone()).is_not_false());
        let doubt = Pairing {
            keys: scope.to_vec(),
            condition: conjunction(may_equal.chain(pairing.condition.clone())),
            ..pairing.clone()
        };

        let (left, is_equal) = self.mark(&pairing)?;
        let nulls = self.step(&pairing.right, Some(&has_null(|pair| &pair.1)), &pairing.right.columns())?;
        let (left, meets_null) = self.mark(&Pairing { left, right: nulls, ..doubt.clone() })?;
        // This key keeps the rows that have no null from being paired with the whole subquery.
        let (left, is_null) = self.add_column(&left, has_null(|pair| &pair.0))?;
        let (right, always) = self.add_column(&pairing.right, lit(true))?;
        let keys = [scope, &[(is_null, always)]].concat();
        let (marked, is_unknown) = self.mark(&Pairing { left, right, keys, ..doubt })?;

        let in_doubt = meets_null.or(is_unknown);
        if is_anti {
            return Ok(self.step(&marked, Some(&!is_equal.or(in_doubt)), &columns(output))?.rows);
        }
        let mark = when(is_equal, lit(true)).when(in_doubt, lit(ScalarValue::Boolean(None))).otherwise(lit(false));
        let mark = mark.map_err(|error| self.mistake(error))?;
        let exprs = columns(output)
            .into_iter()
            .map(|column| if marked.position(&column).is_ok() { column } else { mark.clone() });
        Ok(self.step(&marked, None, &exprs.collect::<Vec<_>>())?.rows)
    }

    /// The left rows, and a new column that says which have a match.
    fn mark(&mut self, pairing: &Pairing) -> Result<(Relation, Expr)> {
        let column = self.new_column();
        let mark = DFSchema::from_unqualified_fields(
            vec![Field::new(&column.name, DataType::Boolean, true)].into(),
            HashMap::new(),
        );
        let schema = mark.and_then(|mark| pairing.left.schema.join(&mark)).map_err(|error| self.mistake(error))?;
        let rows = self.pair(pairing, JoinKind::Mark, &schema)?;
        Ok((Relation { rows, schema: Arc::new(schema) }, Expr::Column(column)))
    }

    fn add_column(&mut self, input: &Relation, value: Expr) -> Result<(Relation, Expr)> {
        let column = self.new_column();
        let exprs = [input.columns(), vec![value.alias(&column.name)]].concat();
        Ok((self.step(input, None, &exprs)?, Expr::Column(column)))
    }
}
