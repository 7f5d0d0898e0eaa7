//! Calls that run one after another, with no host between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gemcut_runtime::{Device, Error, Plan, Result, Stream};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::arena::Arena;
use crate::call::{Call, placeholder};
use crate::replay::Replays;

/// The name of the threads that plan and compile on behalf of the caller.
pub const PLANNER_THREAD: &str = "gemcut-planner";
/// The most alignment that a plan relies on.
const ALIGNMENT: usize = 16;
/// Temporaries start on a cache line.
const ARENA_ALIGNMENT: usize = 256;

/// Fewer launches cost no more than a device graph would.
const MIN_REPLAYED: usize = 4;

/// Its calls number their buffers anew: first the host's, and then the temporaries.
struct Calls {
    device: Device,
    calls: Vec<Call>,
    /// For each of the host's buffers, whether an element of it is used.
    has_elements: Vec<bool>,
    /// Each temporary's bytes, and the last call that uses it.
    temporaries: Vec<(usize, usize)>,
}

/// Calls on the host's buffers, which may lie anywhere at each run, and on temporaries in one workspace.
pub struct Segment {
    buffers: Vec<usize>,
    aligned: Arc<Planned>,
    /// For the latest run whose buffers were not all aligned.
    misaligned: Mutex<Option<Arc<Planned>>>,
}

/// A [`Segment`] for buffers of certain alignments.
pub struct Planned {
    calls: Arc<Calls>,
    misalignments: Vec<usize>,
    /// Each call's plan, and the offset of its own workspace.
    plans: Vec<(Arc<Plan>, usize)>,
    offsets: Vec<usize>,
    workspace: usize,
    replays: Mutex<Replays>,
}

impl Segment {
    /// `local` has the bytes of each buffer that is a temporary.
    pub(crate) fn new(device: Device, mut calls: Vec<Call>, local: &BTreeMap<usize, usize>) -> Result<Self> {
        let used = calls.iter_mut().flat_map(Call::tensors_mut).map(|tensor| tensor.buffer);
        let buffers = Vec::from_iter(BTreeSet::from_iter(used.filter(|buffer| !local.contains_key(buffer))));
        let numbers = BTreeMap::from_iter(buffers.iter().chain(local.keys()).copied().zip(0..));
        let mut temporaries = Vec::from_iter(local.values().map(|&bytes| (bytes, 0)));
        let mut has_elements = vec![false; buffers.len()];
        for (position, call) in calls.iter_mut().enumerate() {
            for tensor in call.tensors_mut() {
                tensor.buffer = numbers[&tensor.buffer];
                match has_elements.get_mut(tensor.buffer) {
                    Some(flag) => *flag |= tensor.layout.numel() > 0,
                    None => temporaries[tensor.buffer - buffers.len()].1 = position,
                }
            }
        }
        let calls = Arc::new(Calls { device, calls, has_elements, temporaries });
        let aligned = Arc::new(Planned::new(calls, vec![0; buffers.len()])?);
        Ok(Self { buffers, aligned, misaligned: Mutex::default() })
    }

    /// The host's buffers, in the order in which a run takes their addresses.
    pub fn buffers(&self) -> &[usize] {
        &self.buffers
    }

    /// What it runs.
    pub fn calls(&self) -> &[Call] {
        &self.aligned.calls.calls
    }

    /// Its plans for buffers at these addresses.
    pub fn planned(&self, addresses: &[usize]) -> Result<Arc<Planned>> {
        let calls = &self.aligned.calls;
        let is_missing = |(&address, &has_elements): (&usize, &bool)| address == 0 && has_elements;
        if addresses.len() != self.buffers.len() || addresses.iter().zip(&calls.has_elements).any(is_missing) {
            return Err(Error::invalid("a tensor", "has elements, but no memory"));
        }
        let misalignments = || addresses.iter().map(|address| address % ALIGNMENT);
        if misalignments().all(|bytes| bytes == 0) {
            return Ok(self.aligned.clone());
        }
        let mut latest = self.misaligned.lock();
        match &*latest {
            Some(planned) if misalignments().eq(planned.misalignments.iter().copied()) => Ok(planned.clone()),
            _ => Ok(latest.insert(Arc::new(Planned::new(calls.clone(), misalignments().collect())?)).clone()),
        }
    }
}

/// On as many threads as there are cores, since a call may have a kernel to compile.
fn plan_all(calls: &Calls, misalignments: &[usize]) -> Result<Vec<Arc<Plan>>> {
    let (device, next) = (calls.device, AtomicUsize::new(0));
    let start_of = |buffer| placeholder(buffer).wrapping_add(misalignments.get(buffer).copied().unwrap_or(0));
    let plan = |call: &Call| {
        let args = Vec::from_iter(call.args.iter().map(|arg| arg.value(device, &start_of)));
        call.op.plan_into(device, &args, &Vec::from_iter(call.outputs.iter().map(|out| out.view(device, &start_of))))
    };
    let plans = Mutex::new(BTreeMap::new());
    let work = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for (position, planned) in positions.map_while(|position| Some((position, plan(calls.calls.get(position)?)))) {
            plans.lock().insert(position, planned);
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(calls.calls.len());
    std::thread::scope(|scope| {
        // If no thread can be had, this one does all the work.
        (1..threads)
            .for_each(|_| _ = std::thread::Builder::new().name(PLANNER_THREAD.into()).spawn_scoped(scope, work));
        work();
    });
    plans.into_inner().into_values().collect()
}

impl Planned {
    fn new(calls: Arc<Calls>, misalignments: Vec<usize>) -> Result<Self> {
        let mut arena = Arena::new(ARENA_ALIGNMENT.max(calls.device.info().alignment));
        let (mut offsets, mut plans) = (vec![0; calls.temporaries.len()], Vec::new());
        for (position, (call, plan)) in calls.calls.iter().zip(plan_all(&calls, &misalignments)?).enumerate() {
            for number in call.outputs.iter().filter_map(|output| output.buffer.checked_sub(misalignments.len())) {
                let (bytes, last) = calls.temporaries[number];
                offsets[number] = arena.place(bytes, position, last);
            }
            let offset = arena.place(plan.workspace(), position, position);
            plans.push((plan, offset));
        }
        Ok(Self { calls, misalignments, plans, offsets, workspace: arena.bytes, replays: Mutex::default() })
    }

    /// The bytes that a run needs for itself.
    pub fn workspace(&self) -> usize {
        self.workspace
    }

    /// Queues every call. With `may_trap`, a bad index is as in [`Plan::run`], and else as in [`Plan::run_without_trap`].
    ///
    /// # Safety
    /// `addresses` are those that this was planned for. Each buffer and the workspace are valid on the device, as the
    /// graph describes them, until the work is done. None that is written overlaps another. `stream` is the device's.
    pub unsafe fn run(&self, addresses: &[usize], workspace: usize, stream: Stream, may_trap: bool) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            let queue = |stream| self.queue(addresses, workspace, stream, may_trap);
            let place = || [addresses, &[workspace, may_trap.into()]].concat();
            // While another thread has the graphs, this one launches for itself.
            let replays = self.replays.try_lock().filter(|_| self.plans.len() >= MIN_REPLAYED);
            let is_replayed = replays.map(|mut replays| replays.launch(self.calls.device, place(), stream, queue));
            if is_replayed.transpose()? == Some(true) { Ok(()) } else { queue(stream) }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn queue(&self, addresses: &[usize], workspace: usize, stream: Stream, may_trap: bool) -> Result<()> {
        let (device, at) = (self.calls.device, std::ptr::with_exposed_provenance_mut::<u8>);
        let start_of = |buffer: usize| match addresses.get(buffer) {
            Some(&address) => at(address),
            None => at(workspace + self.offsets[buffer - addresses.len()]),
        };
        self.calls.calls.iter().zip(&self.plans).try_for_each(|(call, (plan, offset))| {
            let args: SmallVec<[_; 24]> = call.args.iter().map(|arg| arg.value(device, &start_of)).collect();
            let outputs: SmallVec<[_; 8]> = call.outputs.iter().map(|out| out.view(device, &start_of).data).collect();
            let run = if may_trap { Plan::run } else { Plan::run_without_trap };
            // SAFETY: passed on from the caller. The arena keeps apart whatever is alive at once.
            unsafe { run(plan, &args, &outputs, at(workspace + offset), stream) }
        })
    }
}
