//! An *interval join* pairs the rows of two streams whose keys are equal and whose times are near each other. It needs no
//! windows: a pair is given as soon as its second row comes, and a row is kept only until the watermark has passed the
//! last time that its partners could have.

mod operator;
mod waiting;

use std::ops::RangeInclusive;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Schema;

use self::operator::{IntervalJoin, Spec};
use super::{EquiJoin, JoinKind, Joined};
use crate::operator::{Collection, Exchange, Port, StateSignature};
use crate::transforms::group::{Side, tag};
use crate::transforms::late::LateRows;
use crate::transforms::{Binder, flatten, retiming};

pub struct Interval {
    /// For each side, the timestamp column that its watermark follows.
    pub times: [usize; 2],
    /// By how many microseconds a left row's time may be later than its partner's.
    pub gaps: RangeInclusive<i64>,
}

impl EquiJoin {
    /// As [`add_steps`](Self::add_steps), for two streams in the global window, whose rows match only within `interval`.
    pub fn add_steps_within(self, binder: &mut Binder<'_>, interval: Interval) -> Result<Joined> {
        if self.kind == JoinKind::NullAwareAnti {
            return Err(Error::invalid("NOT IN needs a bounded query").help("write it with NOT EXISTS"));
        }
        let key_names: Vec<_> = (0..self.keys.len()).map(|index| format!("key {index}")).collect();
        let mut tagged = Vec::new();
        for ((name, rows), keys) in
            [("left", &self.left), ("right", &self.right)].into_iter().zip(self.side_keys(binder))
        {
            retiming::check_column_times(binder, rows)?;
            tagged.push(tag(
                binder,
                &key_names,
                Side { name: name.into(), rows: rows.clone(), keys, left_out: Vec::new() },
            ));
        }
        let both = flatten::union(binder, &tagged)?;

        let [left_time, right_time] = interval.times;
        let signature = StateSignature::of_rows(&both)
            .and("kind of join", format!("{:?}", self.kind).to_lowercase())
            .and("key", self.key_names())
            .and("interval", format!("{}us to {}us", interval.gaps.start(), interval.gaps.end()))
            .and("left time", &self.left.schema.fields()[left_time].name)
            .and("right time", &self.right.schema.fields()[right_time].name);
        let reach = interval.gaps.start().saturating_abs().max(interval.gaps.end().saturating_abs());
        let (pairing, fields) = self.pairing(binder);
        let late = LateRows::new(binder, &both);
        let spec = Arc::new(Spec {
            keys: key_names.len(),
            nulls_match: self.nulls_match,
            sides: [self.left.schema, self.right.schema],
            interval,
            lateness: both.firing.allowed_lateness,
            pairing,
            late: late.clone(),
        });
        let memory = binder.job.memory.clone();
        let exchange = if key_names.is_empty() { Exchange::Gather } else { Exchange::ByKey(key_names.len()) };
        let step = binder.stateful("interval join", vec![both.edge(exchange)], signature, move || {
            IntervalJoin::new(spec.clone(), &memory)
        });
        let rows = Collection { may_have_times: true, ..both.derive(step, Port::MAIN, Schema::Fixed(fields)) };
        Ok(Joined {
            // A later step may go by the time of a pair's earlier row.
            rows: retiming::delay_watermark(binder, &rows, reach),
            late: late.collect(binder, &both, &[step]),
            residual_step: step,
            unused: Arc::default(),
        })
    }

    fn key_names(&self) -> String {
        let name = |rows: &Collection, position: usize| rows.schema.fields()[position].name.clone();
        let pairs =
            self.keys.iter().map(|&(left, right)| [name(&self.left, left), name(&self.right, right)].join(" = "));
        pairs.collect::<Vec<_>>().join(", ")
    }
}
