//! The protocol between a worker and the program that hosts it, which is Spark's driver script or Flink's shim.
//!
//! Both sides send *frames*: a kind, an address and a length, each in 32 bits and little-endian, and then so many bytes. The
//! host only routes and stores them. It knows nothing of steps, and never looks into a block.

use std::io::{self, BufReader, Read, Write};
use std::sync::Mutex;

use arrow_buffer::{Buffer, MutableBuffer};
use cofferdam_data::base::{Error, Result, sync, text};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// An encoded batch on the channel of that number. Its address is its receiver's on the way out, and its sender's on
    /// the way in.
    Block(usize),
    /// What holds for all of a job's tasks. It comes once, and first.
    Job,
    Task,
    /// The task has had all its blocks.
    End,
    /// What the task has done.
    Result,
    /// The error that ends the job.
    Failure,

    // The rest are for a dataflow.
    /// It follows the task. The address is the subtask's number in its stage. The body is a JSON object, with the number
    /// of subtasks in that stage and in each that it reads or sends to.
    Place,
    /// The text of a failure after which the job should go on from its last checkpoint.
    Restart,
    /// How far a subtask has come. It travels as a block does.
    Mark,
    /// An entry of state, for the key group at its address: a name, a line feed, and the bytes. The host keeps these, and
    /// hands them back after a restart.
    Put,
    /// The name of an entry to forget.
    Delete,
    /// The subtask has had all its entries.
    Start,
    /// The address says how many bytes of blocks and marks the subtask has taken.
    Taken,
    /// All that was sent before the checkpoint with this address has come.
    Barrier,
    /// The subtask has sent all its rows from before the barrier. It waits to hear whether it will resume or stop.
    Flushed,
    Resume,
    Stop,
    /// It has sent all its entries too.
    Saved,
    /// The checkpoint with this address is complete.
    Complete,
    /// The subtask has done all that follows from that.
    Committed,
    /// It will send no more rows.
    Finished,
    /// JSON for other subtasks, on the board at its address. The host answers with that board.
    Post,
    /// A JSON object of each subtask's last post there, by the subtask's address.
    Board,
    /// For the coordinator.
    Progress,
    /// For the host's metrics: a JSON list of a transform's name, a figure's name and its value.
    Gauges,
}

/// Those that are not blocks. The first has the code -1, the next -2, and so on.
const CONTROL: &[Kind] = &[
    Kind::Job,
    Kind::Task,
    Kind::End,
    Kind::Result,
    Kind::Failure,
    Kind::Mark,
    Kind::Put,
    Kind::Delete,
    Kind::Start,
    Kind::Taken,
    Kind::Barrier,
    Kind::Saved,
    Kind::Resume,
    Kind::Stop,
    Kind::Complete,
    Kind::Committed,
    Kind::Finished,
    Kind::Post,
    Kind::Board,
    Kind::Progress,
    Kind::Gauges,
    Kind::Place,
    Kind::Flushed,
    Kind::Restart,
];

impl Kind {
    fn code(self) -> i32 {
        match self {
            Kind::Block(channel) => channel as i32,
            control => -1 - CONTROL.iter().take_while(|&&kind| kind != control).count() as i32,
        }
    }

    fn of_code(code: i32) -> Option<Self> {
        usize::try_from(code).map(Kind::Block).ok().or_else(|| CONTROL.get((-1 - code) as usize).copied())
    }
}

#[derive(Clone)]
pub struct Frame {
    pub kind: Kind,
    pub address: u32,
    pub body: Buffer,
}

impl Frame {
    pub fn of(kind: Kind, address: u32, body: &[u8]) -> Self {
        Self { kind, address, body: Buffer::from(body) }
    }

    pub fn of_json(kind: Kind, address: u32, message: &impl Serialize) -> Result<Self> {
        Ok(Self::of(kind, address, &serde_json::to_vec(message).map_err(Error::internal)?))
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(Error::internal)
    }

    pub fn out_of_turn(&self) -> Error {
        Error::internal(format!("a frame of the kind {:?} is out of turn", self.kind))
    }
}

/// A worker's line to its host.
pub trait Link: Send + Sync {
    /// Waits for the next frame. There is none once the host has gone.
    fn receive(&self) -> Option<Frame>;

    fn send(&self, kind: Kind, address: u32, body: &[u8]) -> Result<()>;
}

impl dyn Link + '_ {
    /// As [`receive`](Link::receive), in the middle of a task.
    pub fn next(&self) -> Result<Frame> {
        self.receive().ok_or_else(|| lost(&io::ErrorKind::UnexpectedEof.into()))
    }

    pub fn send_json(&self, kind: Kind, address: u32, message: &impl Serialize) -> Result<()> {
        self.send(kind, address, &serde_json::to_vec(message).map_err(Error::internal)?)
    }
}

/// A link over a socket, or over two pipes.
pub struct Pipes<R, W> {
    reader: Mutex<BufReader<R>>,
    writer: Mutex<W>,
}

impl<R: Read, W: Write> Pipes<R, W> {
    pub fn new(reader: R, writer: W) -> Self {
        Self { reader: BufReader::new(reader).into(), writer: writer.into() }
    }
}

impl<R: Read + Send, W: Write + Send> Link for Pipes<R, W> {
    fn receive(&self) -> Option<Frame> {
        let mut reader = sync::lock(&self.reader);
        let mut head = [[0; 4]; 3];
        reader.read_exact(head.as_flattened_mut()).ok()?;
        let mut body = MutableBuffer::from_len_zeroed(u32::from_le_bytes(head[2]) as usize);
        reader.read_exact(&mut body).ok()?;
        let kind = Kind::of_code(i32::from_le_bytes(head[0]))?;
        Some(Frame { kind, address: u32::from_le_bytes(head[1]), body: body.into() })
    }

    fn send(&self, kind: Kind, address: u32, body: &[u8]) -> Result<()> {
        let length =
            i32::try_from(body.len()).map_err(|_| Error::failed("a cluster cannot carry a row of over 2 GiB"))?;
        let head = [kind.code().to_le_bytes(), address.to_le_bytes(), length.to_le_bytes()];
        let mut writer = sync::lock(&self.writer);
        writer.write_all(head.as_flattened()).map_err(|error| lost(&error))?;
        writer.write_all(body).map_err(|error| lost(&error))
    }
}

fn lost(error: &io::Error) -> Error {
    Error::failed(format!("a worker has lost its cluster: {}", text::io_cause(error)))
}
