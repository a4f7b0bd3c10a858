//! One thread's copy of every operator. A batch passes through fused steps by plain calls, while it is still in cache.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cofferdam_data::base::Result;
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use super::shared::{SLICES_PER_SUBTASK, Shared};
use super::shuffle::ShuffleBlock;
use crate::operator::{Emitter, Exchange, Operator, Outlet, Port, Source, Stream, Work};
use crate::state::Share;

/// A slow function must not keep watermarks and checkpoints waiting, so a source is read no longer in one round.
const READING_TIME: Duration = Duration::from_millis(100);
/// Where nothing waits for the round's end, a quick source is read this long. Threads wait for each other there, for as
/// long as one may take to open a row group.
const LEAST_READING_TIME: Duration = Duration::from_millis(25);

type Slot = Option<Box<dyn Operator>>;

pub struct Subtask<'a> {
    index: usize,
    shared: &'a Shared<'a>,
    /// One for each step. A source has none, nor has a step that gathers on another subtask.
    operators: Vec<Slot>,
}

impl<'a> Subtask<'a> {
    pub fn new(index: usize, shared: &'a Shared<'a>) -> Self {
        let operators = shared.plan.steps.iter().enumerate().map(|(position, step)| match &step.work {
            Work::Operator(make) if index < shared.copies(position) => Some(make()),
            _ => None,
        });
        Self { index, shared, operators: operators.collect() }
    }

    /// This subtask's part, in one round, of the stages of one depth.
    pub fn run_stages(&mut self, depth: usize) -> Result<()> {
        let shared = self.shared;
        for ShuffleBlock { step, key_group, rows } in shared.shuffle.receive(depth, self.index) {
            let inlet = shared.inlet(step, key_group);
            let batch = rows.load()?;
            self.root()
                .enter(step, |operator, out| operator.map_or(Ok(()), |operator| operator.push(inlet, batch, out)))?;
        }
        for step in shared.statistics.schedule.steps_at(depth).filter(|&step| shared.runs(step)) {
            let watermark = match &shared.plan.steps[step].work {
                Work::Source(source) => self.read(step, source.as_ref())?,
                Work::Stream(stream) => {
                    self.read_stream(step, stream.as_ref())?;
                    NO_TIME
                }
                Work::Operator(_) => self.advance(step)?,
            };
            shared.set_watermark(step, self.index, watermark);
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.each(|_, operator| operator.flush())
    }

    pub fn close(&mut self) -> Result<()> {
        self.each(|_, operator| operator.close())
    }

    /// Runs `work` on each operator that a checkpoint holds.
    pub fn each_stateful(&mut self, work: impl Fn(usize, Share, &mut dyn Operator) -> Result<()>) -> Result<()> {
        let shared = self.shared;
        let copy = self.index;
        self.each(|step, operator| match shared.plan.steps[step].signature {
            Some(_) => work(step, Share::of(copy, shared.copies(step)), operator),
            None => Ok(()),
        })
    }

    fn each(&mut self, work: impl Fn(usize, &mut dyn Operator) -> Result<()>) -> Result<()> {
        for step in 0..self.operators.len() {
            self.root().enter(step, |operator, _| operator.map_or(Ok(()), |operator| work(step, operator.as_mut())))?;
        }
        Ok(())
    }

    pub fn finalize(&mut self) {
        let operators = self.shared.plan.steps.iter().zip(&mut self.operators);
        for (step, error) in operators.filter_map(|(step, operator)| Some((step, operator.as_mut()?.finalize().err()?)))
        {
            self.shared.statistics.transforms[step.transform].monitor.log(LogLevel::Warn, error.message());
        }
    }

    fn reads(&self, source: usize) -> bool {
        self.index == 0 || !self.shared.plan.steps[source].is_read_in_order
    }

    /// A bounded source says nothing of time until it ends, so no row of a batch job is late.
    fn read(&mut self, step: usize, source: &dyn Source) -> Result<i64> {
        let schedule = &self.shared.statistics.schedule;
        let is_complete = |&side: &usize| self.shared.floor(side) == END_OF_TIME;
        if !schedule.awaited[step].iter().all(is_complete) {
            return Ok(NO_TIME);
        }
        if !self.reads(step) {
            return Ok(END_OF_TIME);
        }
        let may_read_on = !self.shared.is_periodic && self.shared.ramp.is_none() && !self.shared.has_backlog();
        let started = Instant::now();
        while self.shared.watermarks[step][self.index].load(Relaxed) < END_OF_TIME {
            let is_too_brief = || may_read_on && started.elapsed() < LEAST_READING_TIME;
            if self.shared.slices_left.fetch_sub(1, Relaxed) <= 0 && !is_too_brief()
                || self.shared.is_periodic && started.elapsed() > READING_TIME
            {
                self.shared.is_behind.store(true, Relaxed);
                return Ok(NO_TIME);
            }
            if !self.read_slice(step, |out| source.read(out))? {
                break;
            }
        }
        Ok(END_OF_TIME)
    }

    fn read_stream(&mut self, step: usize, stream: &dyn Stream) -> Result<()> {
        if !self.shared.streams_are_on() || self.shared.watermarks[step][self.index].load(Relaxed) == END_OF_TIME {
            return Ok(());
        }
        if !self.reads(step) {
            return Ok(());
        }
        let started = Instant::now();
        let mut slices = 1;
        while self.read_slice(step, |out| stream.read(out))? {
            if slices == SLICES_PER_SUBTASK || started.elapsed() > READING_TIME {
                self.shared.is_behind.store(true, Relaxed);
                break;
            }
            slices += 1;
        }
        Ok(())
    }

    fn read_slice(&mut self, step: usize, read: impl FnOnce(&mut dyn Emitter) -> Result<bool>) -> Result<bool> {
        let shared = self.shared;
        self.root().enter(step, |_, out| match &shared.ramp {
            Some(ramp) => read(&mut ramp.before(out)),
            None => read(out),
        })
    }

    fn advance(&mut self, step: usize) -> Result<i64> {
        let shared = self.shared;
        let watermarks = shared.plan.steps[step].inputs.iter().map(|edge| match edge.exchange {
            Exchange::Forward => shared.watermarks[edge.from.step][self.index].load(Relaxed),
            _ => shared.watermark(edge.from.step),
        });
        let watermarks: Vec<_> = watermarks.map(|watermark| watermark.max(shared.input_floor(step))).collect();
        let progress = shared.progress(step, &watermarks);
        let hold = self.root().enter(step, |operator, out| {
            let Some(operator) = operator else { return Ok(END_OF_TIME) };
            operator.advance(progress, out)?;
            shared.backlog.fetch_max(if operator.has_backlog() { step } else { 0 }, Relaxed);
            shared.wake_within(operator.idle_for(progress));
            Ok(operator.watermark_hold())
        })?;
        Ok(progress.watermark().min(hold))
    }

    fn root(&mut self) -> Router<'_> {
        Router { shared: self.shared, step: None, later: &mut self.operators, since: Instant::now() }
    }
}

/// The emitter of one running step. It holds the operators after that step, which are all that it can reach.
struct Router<'a> {
    shared: &'a Shared<'a>,
    step: Option<usize>,
    later: &'a mut [Slot],
    /// Since when the time has been this step's own.
    since: Instant,
}

impl Router<'_> {
    fn enter<T>(
        &mut self,
        step: usize,
        run: impl FnOnce(Option<&mut Box<dyn Operator>>, &mut dyn Emitter) -> Result<T>,
    ) -> Result<T> {
        self.shared.job.check_running()?;
        let since = self.charge();
        let position = step - self.step.map_or(0, |own| own + 1);
        let (through, later) = self.later.split_at_mut(position + 1);
        let mut inner = Router { shared: self.shared, step: Some(step), later, since };
        let result = run(through[position].as_mut(), &mut inner);
        self.since = inner.charge();
        result.map_err(|error| self.shared.statistics.blame(self.shared.plan.steps[step].transform, error))
    }

    fn charge(&self) -> Instant {
        let now = Instant::now();
        if let Some(step) = self.step {
            self.shared.statistics.add_time(self.shared.plan.steps[step].transform, now - self.since);
        }
        now
    }
}

impl Emitter for Router<'_> {
    fn emit_to(&mut self, port: Port, batch: Batch) -> Result<()> {
        let (Some(step), 1..) = (self.step, batch.rows) else { return Ok(()) };
        let shared = self.shared;
        let schedule = &shared.statistics.schedule;
        shared.was_busy.store(true, Relaxed);
        for &target in schedule.route(Outlet { step, port }, batch.rows) {
            if let Some((remote, channel)) = shared.remote.zip(target.channel) {
                remote.send(channel, &batch)?;
            } else if target.exchange == Exchange::Forward {
                let inlet = shared.inlet(target.step, KeyGroup::default());
                self.enter(target.step, |operator, out| {
                    operator.map_or(Ok(()), |operator| operator.push(inlet, batch.clone(), out))
                })?;
            } else {
                shared.shuffle.send(schedule.graph.depth_of(target.step), target, &batch)?;
            }
        }
        Ok(())
    }
}
