use serde_json::{Value, json};

/// A trigger with its state. A leaf keeps the processing time at which each of its rows came.
#[derive(Clone, Debug)]
pub enum Trigger {
    Default,
    Count(usize, Vec<i64>),
    Delay(i64, Vec<i64>),
    Watermark { early: Vec<Trigger>, late: Vec<Trigger>, is_late: bool },
    Repeat(Vec<Trigger>),
    Any(Vec<Trigger>),
    All(Vec<Trigger>),
    Each(Vec<Trigger>, usize),
}

use Trigger::*;

impl Trigger {
    pub fn random(random: &mut fastrand::Rng, depth: u8) -> Self {
        let kind = if depth == 0 { random.u8(..3) } else { random.u8(..11) };
        let (few, early, late) = (random.usize(2..4), random.usize(..2), random.usize(..2));
        let mut some = |count| (0..count).map(|_| Self::random(random, depth.saturating_sub(1))).collect::<Vec<_>>();
        let repeated = |triggers: Vec<Trigger>| triggers.into_iter().map(|trigger| Repeat(vec![trigger])).collect();
        match kind {
            0 | 1 => Count(few + early, vec![]),
            2 => Delay(few as i64 * early as i64 + 1, vec![]),
            3..6 => Watermark { early: repeated(some(early)), late: repeated(some(late)), is_late: false },
            6 | 7 => Repeat(some(1)),
            8 => Any(some(few)),
            9 => All(some(few)),
            _ => Each(some(few), 0),
        }
    }

    pub fn spec(&self) -> Value {
        let list = |kind, triggers: &[Trigger]| json!({"type": kind, "triggers": triggers.iter().map(Self::spec).collect::<Vec<_>>()});
        match self {
            Default => json!("Default"),
            Count(count, _) => json!({"type": "AfterCount", "count": count}),
            Delay(delay, _) => json!({"type": "AfterProcessingTime", "delay": delay}),
            Watermark { early, late, .. } => {
                json!({"type": "AfterWatermark", "early": early.first().map(Self::spec), "late": late.first().map(Self::spec)})
            }
            Repeat(inner) => json!({"type": "Repeatedly", "underlying": inner[0].spec()}),
            Any(pair) if pair.len() == 2 => {
                json!({"type": "OrFinally", "body_trigger": pair[0].spec(), "exit_trigger": pair[1].spec()})
            }
            Any(triggers) => list("AfterAny", triggers),
            All(triggers) => list("AfterAll", triggers),
            Each(triggers, _) => list("AfterEach", triggers),
        }
    }

    fn children(&mut self, only_active: bool) -> Vec<&mut Trigger> {
        match self {
            Watermark { early, late, is_late } => {
                let phases = [(early, !*is_late), (late, *is_late)].into_iter();
                phases.filter(|(_, is_active)| *is_active || !only_active).flat_map(|(phase, _)| phase).collect()
            }
            Each(triggers, turn) => triggers
                .iter_mut()
                .enumerate()
                .filter(|(at, _)| at == turn || !only_active)
                .map(|(_, child)| child)
                .collect(),
            Repeat(triggers) | Any(triggers) | All(triggers) => triggers.iter_mut().collect(),
            _ => vec![],
        }
    }

    pub fn has_on_time_pane(&mut self) -> bool {
        matches!(self, Default | Watermark { .. }) || self.children(false).into_iter().any(Self::has_on_time_pane)
    }

    pub fn see_row(&mut self, now: i64) {
        match self {
            Count(_, seen) | Delay(_, seen) => seen.push(now),
            _ => self.children(true).into_iter().for_each(|child| child.see_row(now)),
        }
    }

    fn reset(&mut self) {
        match self {
            Count(_, seen) | Delay(_, seen) => seen.clear(),
            Watermark { is_late, .. } => *is_late = false,
            Each(_, turn) => *turn = 0,
            _ => {}
        }
        self.children(false).into_iter().for_each(Self::reset);
    }

    pub fn merge(&mut self, other: &mut Trigger, is_past_end: bool) {
        match (&mut *self, &mut *other) {
            (Count(_, seen) | Delay(_, seen), Count(_, more) | Delay(_, more)) => seen.append(more),
            (Watermark { is_late, .. }, Watermark { is_late: other, .. }) => {
                *is_late = (*is_late || *other) && is_past_end
            }
            (Each(_, turn), Each(_, other)) => *turn = (*turn).max(*other),
            _ => {}
        }
        self.children(false)
            .into_iter()
            .zip(other.children(false))
            .for_each(|(own, other)| own.merge(other, is_past_end));
    }

    /// Fires if it is ready, and then says whether it has finished.
    pub fn try_fire(&mut self, is_past_end: bool, now: i64) -> Option<bool> {
        let mut trial = self.clone();
        let fired: Vec<_> = trial.children(true).into_iter().map(|child| child.try_fire(is_past_end, now)).collect();
        let finished = match &mut trial {
            Default => is_past_end.then_some(false),
            Count(count, seen) => (seen.len() >= *count).then_some(true),
            Delay(delay, seen) => seen.iter().any(|came| came + *delay <= now).then_some(true),
            Watermark { early, late, is_late } if is_past_end && !*is_late => {
                early.iter_mut().chain(late.iter_mut()).for_each(Self::reset);
                *is_late = !late.is_empty();
                Some(late.is_empty())
            }
            Watermark { .. } => fired.first().copied().flatten(),
            Repeat(inner) => {
                fired[0].inspect(|&finished| inner.iter_mut().filter(|_| finished).for_each(Self::reset)).map(|_| false)
            }
            Any(_) => fired.into_iter().flatten().reduce(|a, b| a || b),
            All(_) => fired.into_iter().try_fold(true, |all, finished| Some(all & finished?)),
            Each(triggers, turn) => fired.first().copied().flatten().map(|finished| {
                *turn += usize::from(finished);
                *turn == triggers.len()
            }),
        };
        finished.inspect(|_| *self = trial)
    }
}

/// Whether one of its delays runs out between two processing times.
pub fn rings(trigger: &mut Trigger, from: i64, to: i64) -> bool {
    match trigger {
        Delay(delay, seen) => seen.iter().min().is_some_and(|came| (from + 1..=to).contains(&(came + *delay))),
        _ => trigger.children(true).into_iter().any(|child| rings(child, from, to)),
    }
}
