//! `TestStream`: a stream that plays a script of rows, watermarks and processing time, one event in each round.
//!
//! Each output has its own copy of the script, with a pause in place of the others' events, so all keep in step.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::{Batch, PerRow, Schema, TimeUnit, Type, Value};
use cofferdam_data::window::{END_OF_TIME, NO_TIME, Window};

use super::{Binder, Outputs, create, event_times};
use crate::context::JobContext;
use crate::graph::{Node, Settings};
use crate::operator::{Emitter, StateSignature, Stream};
use crate::registry::TransformType;
use crate::state::{Records, Saver};

pub const TEST_STREAM: TransformType =
    TransformType { name: "TestStream", keys: &[&["events", "timestamp_field", TimeUnit::KEY]], bind };

enum Event {
    Rows(Batch),
    Watermark(i64),
    Clock(i64),
    Drain,
    Pause,
}

const EVENTS: [(&str, &[&str]); 4] = [
    ("elements", &["elements", "timestamp", "tag"]),
    ("watermark", &["watermark", "tag"]),
    ("processing_time", &["processing_time"]),
    ("drain", &["drain"]),
];

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let unit = event_times::read_unit(settings)?.unwrap_or_default();
    let mut events = Vec::new();
    let mut tags = vec![""];
    for node in settings.require("events")?.items()? {
        node.settings("an event", &EVENTS.map(|(_, keys)| keys).concat())?;
        let (kind, keys) = EVENTS.into_iter().find(|(kind, _)| node.get(kind).is_some()).ok_or_else(|| {
            node.error("an event needs one of `elements`, `watermark`, `processing_time` and `drain`")
        })?;
        let event = node.settings("this kind of event", keys)?;
        let tag = event.read("tag", Node::text)?.unwrap_or_default();
        tags.extend(Some(tag).filter(|tag| !tags.contains(tag)));
        events.push((tag, kind, event));
    }
    let mut outputs = Outputs::default();
    for tag in tags {
        let own = events.iter().map(|(owner, kind, event)| (*owner == tag).then_some((*kind, *event)));
        let (schema, events) = read_script(binder.config, settings.get("timestamp_field"), unit, own.collect())?;
        let job = binder.job.clone();
        let batch_rows = binder.environment.batch_rows;
        job.clock.take_over();
        let state =
            Mutex::new(Playback { events: Some(events.into_iter()), played: 0, watermark: NO_TIME, rows: None });
        let rows = binder.stream(schema, Script { job, batch_rows, state })?;
        match tag {
            "" => outputs.main = Some(rows),
            tag => outputs.tagged.push((tag.to_owned(), rows)),
        }
    }
    Ok(outputs)
}

/// One output's events, with none in the place of another output's.
fn read_script(
    config: &Node,
    time_field: Option<&Node>,
    unit: TimeUnit,
    script: Vec<Option<(&str, Settings<'_>)>>,
) -> Result<(Schema, Vec<Event>)> {
    let lists = script.iter().flatten().filter_map(|(_, event)| event.get("elements")).map(Node::items);
    let (schema, mut rest) = create::rows(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten(), config)?;
    let mut events = Vec::new();
    let mut watermark = NO_TIME;
    for entry in script {
        let Some((kind, event)) = entry else {
            events.push(Event::Pause);
            continue;
        };
        let node = event.require(kind)?;
        events.push(match kind {
            "elements" => {
                let time = |element: &Node| match (event.get("timestamp"), time_field) {
                    (Some(time), _) => read_time(time, time.to_value(), unit),
                    (None, Some(field)) => {
                        read_time(element, element.to_value().into_row().take_field(field.text()?), unit)
                    }
                    (None, None) if watermark != NO_TIME => Ok(watermark),
                    (None, None) => Err(node
                        .error("these elements have no time")
                        .help("give the event a `timestamp`, or the stream a `timestamp_field`")),
                };
                let times: PerRow = node.items()?.iter().map(time).collect::<Result<_>>()?;
                let rows = rest.slice(0..node.items()?.len());
                rest = rest.slice(rows.rows..rest.rows);
                Event::Rows(Batch { times, ..rows })
            }
            "watermark" => {
                let time = read_time(node, node.to_value(), unit)?;
                if time < std::mem::replace(&mut watermark, time) {
                    return Err(node.error("a watermark cannot go back"));
                }
                Event::Watermark(time)
            }
            "processing_time" => Event::Clock(node.positive_micros()?),
            _ if node.boolean()? => Event::Drain,
            _ => Event::Pause,
        });
    }
    Ok((schema, events))
}

fn read_time(at: &Node, value: Value, unit: TimeUnit) -> Result<i64> {
    match value.clone().convert_in(&Type::Timestamp, unit) {
        Ok(Value::Timestamp(micros)) if Window::is_real_time(micros) => Ok(micros),
        Err(reason) if value.as_float().is_some() => Err(at.error(reason)),
        _ => Err(at.error(format!("{value} is not a time; expected seconds since the epoch, or ISO 8601"))),
    }
}

struct Script {
    job: Arc<JobContext>,
    batch_rows: usize,
    state: Mutex<Playback>,
}

struct Playback {
    /// None once the script has ended.
    events: Option<std::vec::IntoIter<Event>>,
    played: usize,
    watermark: i64,
    rows: Option<Batch>,
}

impl Stream for Script {
    fn is_endless(&self) -> bool {
        false
    }

    fn is_script(&self) -> bool {
        true
    }

    fn idle_for(&self) -> Duration {
        Duration::ZERO
    }

    fn signature(&self) -> StateSignature {
        StateSignature::of("source", "a script")
    }

    /// Plays the earlier events again, for what they do to the clock.
    fn open(&self, saved: Records<'_>) -> Result<()> {
        for record in saved {
            let (played, has_ended): (usize, bool) = record?.note()?;
            for _ in 0..played {
                self.start_round(false)?;
            }
            if has_ended {
                self.start_round(true)?;
            }
            sync::lock(&self.state).rows = None;
        }
        Ok(())
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let state = sync::lock(&self.state);
        saver.start_afresh();
        saver.note("played", (state.played, state.events.is_none()))
    }

    fn start_round(&self, is_draining: bool) -> Result<i64> {
        let state = &mut *sync::lock(&self.state);
        let Some(events) = &mut state.events else { return Ok(END_OF_TIME) };
        match events.next().filter(|_| !is_draining).inspect(|_| state.played += 1) {
            Some(Event::Rows(rows)) => state.rows = Some(rows),
            Some(Event::Watermark(time)) => state.watermark = time,
            Some(Event::Clock(micros)) => self.job.clock.advance(micros),
            Some(Event::Drain) => self.job.own_switch.drain(),
            Some(Event::Pause) => {}
            None => {
                (state.events, state.watermark) = (None, END_OF_TIME);
                self.job.clock.release();
            }
        }
        Ok(state.watermark)
    }

    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let rows = sync::lock(&self.state).rows.take();
        for piece in rows.iter().flat_map(|rows| rows.pieces(self.batch_rows)) {
            out.emit(piece)?;
        }
        Ok(false)
    }
}
