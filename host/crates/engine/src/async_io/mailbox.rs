//! Replies wait in a mailbox for the next round of the thread that has their rows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cofferdam_data::base::sync;
use cofferdam_data::failure::Failure;
use cofferdam_data::row::Value;

use crate::context::Alarm;

/// What has become of one request.
pub struct Reply {
    pub result: Result<Value, Failure>,
    /// About how much memory it takes.
    pub bytes: usize,
}

impl Reply {
    pub fn new(result: Result<Value, Failure>) -> Arc<Self> {
        let bytes = result.as_ref().map_or_else(|failure| failure.message.len(), bytes_of);
        Arc::new(Self { result, bytes })
    }
}

fn bytes_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(bytes_of).sum(),
            Value::Map(entries) => entries.iter().map(|(key, value)| bytes_of(key) + bytes_of(value)).sum(),
            _ => 0,
        }
}

pub struct Delivery {
    pub chunk: u64,
    pub row: u32,
    pub reply: Arc<Reply>,
}

pub struct Mailbox {
    deliveries: Mutex<Vec<Delivery>>,
    /// The bytes in all the step's mailboxes.
    unread_bytes: Arc<AtomicUsize>,
    alarm: Arc<Alarm>,
}

impl Mailbox {
    pub fn new(unread_bytes: &Arc<AtomicUsize>, alarm: &Arc<Alarm>) -> Arc<Self> {
        Arc::new(Self { deliveries: Mutex::default(), unread_bytes: unread_bytes.clone(), alarm: alarm.clone() })
    }

    pub fn len(&self) -> usize {
        sync::lock(&self.deliveries).len()
    }

    pub fn take(&self) -> Vec<Delivery> {
        let deliveries = std::mem::take(&mut *sync::lock(&self.deliveries));
        self.unread_bytes.fetch_sub(deliveries.iter().map(|delivery| delivery.reply.bytes).sum(), Relaxed);
        deliveries
    }
}

/// A row that waits for its reply.
#[derive(Clone)]
pub struct Recipient {
    pub mailbox: Arc<Mailbox>,
    pub chunk: u64,
    pub row: u32,
}

impl Recipient {
    pub fn deliver(&self, reply: Arc<Reply>) {
        self.mailbox.unread_bytes.fetch_add(reply.bytes, Relaxed);
        let mut deliveries = sync::lock(&self.mailbox.deliveries);
        deliveries.push(Delivery { chunk: self.chunk, row: self.row, reply });
        // A step that leaves replies in its mailbox asks for another round itself.
        if deliveries.len() == 1 {
            self.mailbox.alarm.ring();
        }
    }
}
