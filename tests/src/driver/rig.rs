//! The memory and streams that a check works with. They last until it ends, which makes their use safe.

use std::cell::{OnceCell, RefCell};

use gemcut_runtime::{Buffer, Device, DeviceEvent, Direction, Error, Result, Stream};

/// What the checks are chosen by and reported under, as if they were one op of a family of their own.
pub(crate) const FAMILY: &str = "driver";
/// The size of every block. It is odd, to catch a driver that works in whole words.
pub(super) const BYTES: usize = 4099;
/// The copies that keep a stream of real hardware busy for longer than the host takes over a few calls.
const DELAY_COPIES: usize = 64;
const DELAY_BYTES: usize = 64 << 20;

/// Why a check ended early.
pub(super) enum Stop {
    Failed(String),
    Lacks(&'static str),
    NoRoom,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(super) type Checked = Result<(), Stop>;

pub(super) fn require(condition: bool, problem: impl Into<String>) -> Checked {
    if condition { Ok(()) } else { Err(Stop::Failed(problem.into())) }
}

/// What a block holds before the work that is checked.
pub(super) fn old() -> Vec<u8> {
    (0..BYTES).map(|at| (at % 251) as u8).collect()
}

/// What it holds afterwards, which differs in every byte.
pub(super) fn new() -> Vec<u8> {
    old().iter().map(|byte| !byte).collect()
}

/// [`BYTES`] of a rig's device memory.
#[derive(Clone, Copy)]
pub(super) struct Block(pub *mut u8);

pub(super) struct Rig {
    pub device: Device,
    buffers: RefCell<Vec<Buffer>>,
    streams: RefCell<Vec<Stream>>,
    scratch: OnceCell<Buffer>,
}

impl Rig {
    pub(super) fn new(device: Device) -> Self {
        Self { device, buffers: RefCell::default(), streams: RefCell::default(), scratch: OnceCell::new() }
    }

    /// A block that every stream sees holding `contents`.
    pub(super) fn block(&self, contents: &[u8]) -> Result<Block> {
        assert_eq!(contents.len(), BYTES);
        let buffer = Buffer::from_bytes(self.device, contents)?;
        let block = Block(buffer.data());
        self.buffers.borrow_mut().push(buffer);
        self.device.synchronize().map(|()| block)
    }

    /// A new stream, or the default one if the driver has no other.
    pub(super) fn stream(&self) -> Result<RigStream<'_>> {
        let stream = self.device.create_stream()?;
        self.streams.borrow_mut().push(stream);
        let info = self.device.info();
        if stream != Stream::DEFAULT && !info.simulated && self.scratch.get().is_none() {
            let bytes = DELAY_BYTES.min(info.memory / 16).min(info.max_allocation);
            let _ = self.scratch.set(Buffer::new(self.device, bytes)?);
        }
        Ok(RigStream { rig: self, stream })
    }

    pub(super) fn two_streams(&self) -> Result<[RigStream<'_>; 2], Stop> {
        if self.device.driver().streams().is_none() {
            return Err(Stop::Lacks("it has one stream"));
        }
        let streams = [self.stream()?, self.stream()?];
        let [first, second] = streams.map(|stream| stream.stream);
        require(first != second && ![first, second].contains(&Stream::DEFAULT), "a created stream is not a new one")?;
        Ok(streams)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        for &stream in self.streams.get_mut().iter() {
            // SAFETY: the rig created it, and is its last user. This waits, before the buffers go.
            let _ = unsafe { self.device.destroy_stream(stream) };
        }
        let _ = self.device.synchronize();
    }
}

/// One of a rig's streams. The blocks given to it are that rig's.
#[derive(Clone, Copy)]
pub(super) struct RigStream<'a> {
    rig: &'a Rig,
    pub stream: Stream,
}

impl RigStream<'_> {
    /// Queues a copy that runs late: a simulator defers it anyway, and hardware is given other work first.
    pub(super) fn copy_late(self, to: Block, from: Block) -> Result<()> {
        if let Some(scratch) = self.rig.scratch.get() {
            let (data, half) = (scratch.data(), scratch.size() / 2);
            // SAFETY: the halves are within the buffer and apart, and nothing reads their values.
            (0..DELAY_COPIES).try_for_each(|_| unsafe {
                self.rig.device.copy(Direction::WithinDevice, data.add(half), data, half, self.stream)
            })?;
        }
        self.copy(to, from)
    }

    pub(super) fn copy(self, to: Block, from: Block) -> Result<()> {
        // SAFETY: both blocks and the stream are the rig's.
        unsafe { self.rig.device.copy(Direction::WithinDevice, to.0, from.0, BYTES, self.stream) }
    }

    /// Fails with `problem` unless this stream finds `expected` in the block.
    pub(super) fn expect(self, block: Block, expected: &[u8], problem: &str) -> Checked {
        require(self.read(block)? == expected, problem)
    }

    pub(super) fn read(self, block: Block) -> Result<Vec<u8>> {
        let mut found = vec![0; BYTES];
        // SAFETY: the block and the stream are the rig's, and the vector is as long.
        unsafe { self.rig.device.copy(Direction::DeviceToHost, found.as_mut_ptr(), block.0, BYTES, self.stream) }?;
        Ok(found)
    }

    pub(super) fn synchronize(self) -> Result<()> {
        // SAFETY: the stream is the rig's.
        unsafe { self.rig.device.synchronize_stream(self.stream) }
    }

    pub(super) fn query(self) -> Result<bool> {
        // SAFETY: the stream is the rig's.
        unsafe { self.rig.device.query_stream(self.stream) }
    }

    /// A new event at its present end.
    pub(super) fn record(self, timed: bool) -> Result<DeviceEvent> {
        let event = DeviceEvent::new(self.rig.device, timed)?;
        // SAFETY: the stream and the event are of one device.
        unsafe { event.record(self.stream) }.map(|()| event)
    }

    pub(super) fn wait_for(self, event: &DeviceEvent) -> Result<()> {
        // SAFETY: the stream is the rig's.
        unsafe { event.block(self.rig.device, self.stream) }
    }
}
