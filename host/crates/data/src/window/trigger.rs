//! Triggers: when a window gives a pane. A [`Trigger`] is the rule, and a [`TriggerState`] is how far one key's window
//! has come in it.

use std::fmt;

use super::END_OF_TIME;
use crate::base::units::format_micros;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trigger {
    rule: Rule,
    children: Vec<Trigger>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Rule {
    #[default]
    Default,
    Never,
    /// Its children are the early trigger and the late one.
    AfterWatermark,
    AfterCount(i64),
    AfterProcessingTime(i64),
    Repeatedly,
    AfterAny,
    AfterAll,
    AfterEach,
}

/// A tree of the same shape as its trigger.
#[derive(Clone, Debug)]
pub struct TriggerState {
    /// A count of rows, a deadline, or the position of the child whose turn it is.
    value: i64,
    children: Box<[TriggerState]>,
}

impl TriggerState {
    pub(super) fn write(&self, numbers: &mut Vec<i64>) {
        numbers.push(self.value);
        for child in &self.children {
            child.write(numbers);
        }
    }
}

/// All that a trigger can see of time.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// Whether the watermark has reached the window's end.
    pub is_past_end: bool,
    pub now: i64,
}

const EARLY: usize = 0;
const LATE: usize = 1;

impl Trigger {
    pub fn after_watermark(early: Option<Trigger>, late: Option<Trigger>) -> Self {
        let phase = |trigger: Option<Trigger>| trigger.map_or(Self::leaf(Rule::Never), Self::repeatedly);
        Self { rule: Rule::AfterWatermark, children: vec![phase(early), phase(late)] }
    }

    pub fn after_count(rows: i64) -> Self {
        Self::leaf(Rule::AfterCount(rows))
    }

    pub fn after_processing_time(delay: i64) -> Self {
        Self::leaf(Rule::AfterProcessingTime(delay))
    }

    pub fn repeatedly(trigger: Trigger) -> Self {
        if trigger.rule == Rule::Repeatedly {
            trigger
        } else {
            Self { rule: Rule::Repeatedly, children: vec![trigger] }
        }
    }

    pub fn after_any(children: Vec<Trigger>) -> Self {
        Self { rule: Rule::AfterAny, children }
    }

    pub fn after_all(children: Vec<Trigger>) -> Self {
        Self { rule: Rule::AfterAll, children }
    }

    pub fn after_each(children: Vec<Trigger>) -> Self {
        Self { rule: Rule::AfterEach, children }
    }

    fn leaf(rule: Rule) -> Self {
        Self { rule, children: Vec::new() }
    }

    pub fn is_default(&self) -> bool {
        self.rule == Rule::Default
    }

    /// Whether it never fires before the watermark reaches the window's end.
    pub fn waits_for_end(&self) -> bool {
        self.is_default() || (self.rule == Rule::AfterWatermark && self.children[EARLY].rule == Rule::Never)
    }

    /// The trigger of a later grouping, which passes each of this one's panes on without waiting again.
    pub fn continuation(&self) -> Self {
        match self.rule {
            Rule::Default => Self::default(),
            Rule::AfterWatermark => {
                let early = (self.children[EARLY].rule != Rule::Never).then(|| Self::after_count(1));
                Self::after_watermark(early, Some(Self::after_count(1)))
            }
            _ => Self::repeatedly(Self::after_count(1)),
        }
    }

    /// Whether it can close a window that rows may still reach.
    pub fn may_finish_early(&self, allows_lateness: bool) -> bool {
        let mut children = self.children.iter().map(|child| child.may_finish_early(allows_lateness));
        match self.rule {
            Rule::Default | Rule::Never | Rule::Repeatedly => false,
            Rule::AfterWatermark => allows_lateness && self.children[LATE].rule == Rule::Never,
            Rule::AfterCount(_) | Rule::AfterProcessingTime(_) => true,
            Rule::AfterAny => children.any(|may| may),
            Rule::AfterAll => children.all(|may| may),
            Rule::AfterEach => children.next_back().unwrap_or(true),
        }
    }

    pub fn has_on_time_pane(&self) -> bool {
        matches!(self.rule, Rule::Default | Rule::AfterWatermark) || self.children.iter().any(Self::has_on_time_pane)
    }

    pub fn start(&self) -> TriggerState {
        let value = if matches!(self.rule, Rule::AfterProcessingTime(_)) { END_OF_TIME } else { 0 };
        TriggerState { value, children: self.children.iter().map(Self::start).collect() }
    }

    pub(super) fn read_state(&self, numbers: &mut impl Iterator<Item = i64>) -> Option<TriggerState> {
        let value = numbers.next()?;
        let children = self.children.iter().map(|child| child.read_state(numbers)).collect::<Option<_>>()?;
        Some(TriggerState { value, children })
    }

    /// The children that see rows and time now.
    fn active(&self, state: &TriggerState) -> std::ops::Range<usize> {
        match self.rule {
            Rule::AfterWatermark | Rule::AfterEach => {
                state.value as usize..self.children.len().min(state.value as usize + 1)
            }
            _ => 0..self.children.len(),
        }
    }

    pub fn add_rows(&self, state: &mut TriggerState, rows: i64, now: i64) {
        match self.rule {
            Rule::AfterCount(_) => state.value += rows,
            Rule::AfterProcessingTime(delay) => state.value = state.value.min(now.saturating_add(delay)),
            _ => {
                for at in self.active(state) {
                    self.children[at].add_rows(&mut state.children[at], rows, now);
                }
            }
        }
    }

    pub fn is_ready(&self, state: &TriggerState, moment: Moment) -> bool {
        let mut children = self.active(state).map(|at| self.children[at].is_ready(&state.children[at], moment));
        match self.rule {
            Rule::Default => moment.is_past_end,
            Rule::AfterWatermark if state.value as usize == EARLY && moment.is_past_end => true,
            Rule::AfterCount(rows) => state.value >= rows,
            Rule::AfterProcessingTime(_) => state.value <= moment.now,
            Rule::AfterAll => children.all(|is_ready| is_ready),
            _ => children.any(|is_ready| is_ready),
        }
    }

    /// Fires a trigger that is ready. Returns whether it has finished.
    pub fn fire(&self, state: &mut TriggerState, moment: Moment) -> bool {
        if self.rule == Rule::AfterWatermark && state.value as usize == EARLY && moment.is_past_end {
            let has_late = self.children[LATE].rule != Rule::Never;
            *state = TriggerState { value: has_late.into(), ..self.start() };
            return !has_late;
        }
        let mut finished = 0;
        for at in self.active(state) {
            let child = &self.children[at];
            let state = &mut state.children[at];
            finished += usize::from(child.is_ready(state, moment) && child.fire(state, moment));
        }
        match self.rule {
            Rule::Default | Rule::Never | Rule::AfterWatermark => false,
            Rule::AfterCount(_) | Rule::AfterProcessingTime(_) => true,
            Rule::AfterAny => finished > 0,
            Rule::AfterAll => finished == self.children.len(),
            Rule::AfterEach => {
                state.value += finished as i64;
                state.value as usize == self.children.len()
            }
            Rule::Repeatedly => {
                if finished > 0 {
                    *state = self.start();
                }
                false
            }
        }
    }

    /// The next processing time after `now` at which it may become ready.
    pub fn deadline(&self, state: &TriggerState, now: i64) -> i64 {
        let children = self.active(state).map(|at| self.children[at].deadline(&state.children[at], now));
        match self.rule {
            Rule::AfterProcessingTime(_) if state.value > now => state.value,
            _ => children.min().unwrap_or(END_OF_TIME),
        }
    }

    /// Adds the progress of a session that has merged into this one, whose end may now be ahead of the watermark again.
    pub fn merge(&self, state: &mut TriggerState, other: &TriggerState, is_past_end: bool) {
        state.value = match self.rule {
            Rule::AfterCount(_) => state.value + other.value,
            Rule::AfterProcessingTime(_) => state.value.min(other.value),
            Rule::AfterWatermark if !is_past_end => EARLY as i64,
            _ => state.value.max(other.value),
        };
        for ((child, state), other) in self.children.iter().zip(&mut state.children).zip(&other.children) {
            child.merge(state, other, is_past_end);
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let children: Vec<String> = match self.rule {
            Rule::Default | Rule::Never => return write!(f, "{:?}", self.rule),
            Rule::AfterCount(rows) => return write!(f, "AfterCount({rows})"),
            Rule::AfterProcessingTime(delay) => return write!(f, "AfterProcessingTime({})", format_micros(delay)),
            Rule::AfterWatermark => {
                let phases = ["early", "late"].into_iter().zip(&self.children);
                phases.filter_map(|(name, phase)| Some(format!("{name}={}", phase.children.first()?))).collect()
            }
            _ => self.children.iter().map(Self::to_string).collect(),
        };
        write!(f, "{:?}({})", self.rule, children.join(", "))
    }
}
