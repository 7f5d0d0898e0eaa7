//! Decides whether a thread may make an access.

use std::ops::Range;

use gemcut_runtime::{Launch, Span};

use crate::module::Module;

const SEVERAL_THREADS: u32 = u32::MAX;

/// Memory that work uses.
#[derive(Clone)]
pub(crate) struct Access {
    pub addresses: Range<usize>,
    pub writes: bool,
}

impl Access {
    pub(crate) fn overlaps(&self, addresses: &Range<usize>) -> bool {
        self.addresses.start.max(addresses.start) < self.addresses.end.min(addresses.end)
    }

    /// What `span` lets a kernel use, unless its pointer is null.
    pub(crate) fn of(span: &Span, params: &[u8]) -> Option<Self> {
        let pointer = pointer(span, params).filter(|&pointer| pointer != 0)?;
        let [start, end] = [span.start, span.end].map(|offset| pointer.wrapping_add_signed(offset as isize));
        Some(Self { addresses: start..end, writes: span.writable != 0 })
    }
}

pub(crate) fn pointer(span: &Span, params: &[u8]) -> Option<usize> {
    Some(usize::from_ne_bytes(*params.get(span.at as usize..)?.first_chunk()?))
}

/// Who last touched one byte of shared memory, and in which interval between barriers.
#[derive(Clone, Copy, Default)]
struct History {
    written_in: u64,
    read_in: u64,
    writer: u32,
    reader: u32,
}

pub(crate) struct Memory {
    regions: Vec<Access>,
    /// Where the buffers start among the regions, if the device has no 64-bit access to them.
    first_split: Option<usize>,
    shared: Vec<(Range<usize>, Vec<History>)>,
    interval: u64,
    block_began_in: u64,
}

fn holds(region: &Range<usize>, access: &Range<usize>) -> bool {
    region.start <= access.start && access.end <= region.end
}

impl Memory {
    pub(crate) fn new(module: &Module, launch: &Launch<'_>, splits_i64: bool) -> Self {
        let params = launch.params.as_ptr_range();
        let fixed = std::iter::once(params.start.addr()..params.end.addr()).chain(module.constants.iter().cloned());
        let buffers = launch.spans.iter().filter_map(|span| Access::of(span, launch.params));
        Self {
            regions: fixed.map(|addresses| Access { addresses, writes: false }).chain(buffers).collect(),
            first_split: splits_i64.then_some(1 + module.constants.len()),
            shared: module
                .shared
                .iter()
                .map(|variable| (variable.clone(), vec![History::default(); variable.len()]))
                .collect(),
            interval: 0,
            block_began_in: 0,
        }
    }

    pub(crate) fn begin_block(&mut self) {
        self.pass_barrier();
        self.block_began_in = self.interval;
    }

    pub(crate) fn pass_barrier(&mut self) {
        self.interval += 1;
    }

    #[inline]
    pub(crate) fn check(&mut self, thread: u32, access: Range<usize>, writes: bool) -> Result<(), String> {
        let allows = |region: &Access| holds(&region.addresses, &access) && (region.writes || !writes);
        if let Some(region) = self.regions.iter().position(allows) {
            if access.len() == 8 && self.first_split.is_some_and(|first| region >= first) {
                return Err(format!("it {} a 64-bit element, but the device has neither i64 nor f64", verb(writes)));
            }
            return Ok(());
        }
        let Some((variable, histories)) = self.shared.iter_mut().find(|(variable, _)| holds(variable, &access)) else {
            return Err(self.describe_stray(&access, writes));
        };
        let now = self.interval;
        for history in &mut histories[access.start - variable.start..access.end - variable.start] {
            let race = |done: &str| {
                Err(format!(
                    "missing barrier: it {} shared memory that another thread {done} since the last one",
                    verb(writes)
                ))
            };
            if history.written_in == now && history.writer != thread {
                return race("wrote");
            }
            if writes {
                if history.read_in == now && history.reader != thread {
                    return race("read");
                }
                (history.written_in, history.writer) = (now, thread);
            } else {
                if history.written_in < self.block_began_in {
                    return Err(
                        "it reads shared memory that nothing wrote, or that is written later with no barrier between"
                            .into(),
                    );
                }
                history.reader =
                    if history.read_in == now && history.reader != thread { SEVERAL_THREADS } else { thread };
                history.read_in = now;
            }
        }
        Ok(())
    }

    #[cold]
    fn describe_stray(&self, access: &Range<usize>, writes: bool) -> String {
        let buffers = self.regions.iter().map(|region| ("a buffer", &region.addresses));
        let all = buffers.chain(self.shared.iter().map(|(variable, _)| ("a shared variable", variable)));
        let gap = |region: &Range<usize>| {
            region.start.saturating_sub(access.start).max(access.end.saturating_sub(region.end))
        };
        let Some((what, region)) = all.min_by_key(|(_, region)| gap(region)) else { return "out of bounds".into() };
        let side = if access.start < region.start { "before the start" } else { "past the end" };
        match gap(region) {
            0 => "it writes to memory that it may only read".into(),
            gap => format!("out of bounds: it {} {gap} bytes {side} of {what} of {} bytes", verb(writes), region.len()),
        }
    }
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}
