//! Runs a block's threads as fibers, each until it ends or must wait for the others.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr::null;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use gemcut_runtime::{Error, Launch, Result};

use crate::access::Memory;
use crate::module::{Hooks, Module};

const STACK_BYTES: usize = 128 << 10;

/// Why a thread stopped before its end.
#[derive(Clone, PartialEq)]
enum Pause {
    Barrier { site: u32, vote: bool },
    Shuffle { word: u32, lanes: u32 },
    Fault(String),
}

type Fiber = Coroutine<u32, Pause, (), DefaultStack>;

enum State {
    /// To be resumed with this answer.
    Ready(u32),
    Waiting(Pause),
    Ended,
}

/// What the hooks need to know of the thread that is running.
struct Running {
    /// The thread, the block, the threads in a block and the blocks in the grid.
    builtin: Cell<[u32; 4]>,
    stack: Cell<[usize; 2]>,
    yielder: Cell<*const Yielder<u32, Pause>>,
    memory: RefCell<Memory>,
}

thread_local! {
    static RUNNING: Cell<*const Running> = const { Cell::new(null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub(crate) const HOOKS: Hooks = Hooks { version: 1, access, builtin, barrier, shuffle, fault };

fn running() -> &'static Running {
    // SAFETY: only kernels call the hooks, and they run only within `run_grid`, which has set this.
    unsafe { &*RUNNING.get() }
}

fn pause(reason: Pause) -> u32 {
    let yielder = running().yielder.get();
    // SAFETY: it is this fiber's own, which lives as long as the fiber.
    let answer = unsafe { &*yielder }.suspend(reason);
    running().yielder.set(yielder);
    answer
}

extern "C" fn access(address: usize, bytes: usize, writes: bool) {
    let (running, end) = (running(), address.saturating_add(bytes));
    let [low, high] = running.stack.get();
    if address < low || end > high {
        let verdict = running.memory.borrow_mut().check(running.builtin.get()[0], address..end, writes);
        verdict.unwrap_or_else(|problem| _ = pause(Pause::Fault(problem)));
    }
}

extern "C" fn builtin(which: u32) -> u32 {
    running().builtin.get()[which as usize % 4]
}

extern "C" fn barrier(site: u32, vote: u32) -> u32 {
    pause(Pause::Barrier { site, vote: vote != 0 })
}

extern "C" fn shuffle(word: u32, lanes: u32) -> u32 {
    pause(Pause::Shuffle { word, lanes })
}

extern "C" fn fault(which: u32) {
    // As `SimFault` in cuda.cuh.
    let faults = ["out of bounds: an index is outside its array", "a misaligned access", "it trapped"];
    pause(Pause::Fault(faults[which as usize % faults.len()].into()));
}

/// # Safety
/// `launch` has the parameters of `module`'s kernel, and its spans are valid.
pub(crate) unsafe fn run_grid(module: &Module, launch: &Launch<'_>, warp_size: usize, splits_i64: bool) -> Result<()> {
    let _alone = module.running.lock();
    let memory = RefCell::new(Memory::new(module, launch, splits_i64));
    let running = Running { builtin: Cell::default(), stack: Cell::default(), yielder: Cell::new(null()), memory };
    RUNNING.set(&running);
    let mut block = Block { module, launch, running: &running, number: 0, threads: Vec::new() };
    let outcome = (0..launch.blocks).try_for_each(|number| block.run(number, warp_size));
    RUNNING.set(null());
    for mut fiber in block.threads.into_iter().filter_map(|thread| thread.fiber) {
        // SAFETY: a kernel's frames own nothing, so they can be abandoned.
        unsafe { fiber.force_reset() };
    }
    outcome.map_err(|problem| Error::device(format!("in block {}, {problem}", block.number)))
}

struct Thread {
    state: State,
    /// Only while it has started and not ended, so that a kernel with no barrier needs one stack.
    fiber: Option<Fiber>,
    stack: [usize; 2],
}

struct Block<'a> {
    module: &'a Module,
    launch: &'a Launch<'a>,
    running: &'a Running,
    number: u32,
    threads: Vec<Thread>,
}

impl Block<'_> {
    fn run(&mut self, number: u32, warp_size: usize) -> Result<(), String> {
        let count = self.launch.threads as usize;
        self.number = number;
        self.threads.clear();
        self.threads.resize_with(count, || Thread { state: State::Ready(0), fiber: None, stack: [0; 2] });
        self.running.memory.borrow_mut().begin_block();
        loop {
            for warp in (0..count).step_by(warp_size).map(|first| first..count.min(first + warp_size)) {
                warp.clone().try_for_each(|thread| self.resume(thread))?;
                while self.exchange(&warp)? {
                    warp.clone().try_for_each(|thread| self.resume(thread))?;
                }
            }
            if self.threads.iter().all(|thread| matches!(thread.state, State::Ended)) {
                return Ok(());
            }
            self.release_barrier()?;
        }
    }

    fn start(&mut self, index: usize) -> Result<Fiber, String> {
        // A host thread that is exiting may have lost its spares.
        let spare = SPARE_STACKS.try_with(|stacks| stacks.borrow_mut().pop()).ok().flatten();
        let stack = spare.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|error| format!("there is no memory for a thread's stack: {error}"))?;
        self.threads[index].stack = [stack.limit().get(), stack.base().get()];
        let (entry, params) = (self.module.entry, self.launch.params.as_ptr());
        Ok(Coroutine::with_stack(stack, move |yielder, _| {
            running().yielder.set(yielder);
            // SAFETY: `run_grid`'s caller vouches for the parameters, and the hooks check every access.
            unsafe { entry(params) }
        }))
    }

    fn resume(&mut self, index: usize) -> Result<(), String> {
        let State::Ready(answer) = self.threads[index].state else { return Ok(()) };
        let mut fiber = self.threads[index].fiber.take().map_or_else(|| self.start(index), Ok)?;
        let thread = &mut self.threads[index];
        self.running.builtin.set([index as u32, self.number, self.launch.threads, self.launch.blocks]);
        self.running.stack.set(thread.stack);
        match fiber.resume(answer) {
            CoroutineResult::Return(()) => {
                thread.state = State::Ended;
                let _ = SPARE_STACKS.try_with(|stacks| stacks.borrow_mut().push(fiber.into_stack()));
            }
            CoroutineResult::Yield(pause) => {
                thread.fiber = Some(fiber);
                if let Pause::Fault(problem) = pause {
                    return Err(format!("thread {index}: {problem}"));
                }
                thread.state = State::Waiting(pause);
            }
        }
        Ok(())
    }

    /// Completes the shuffle that a warp is waiting at, and says whether there was one.
    fn exchange(&mut self, warp: &Range<usize>) -> Result<bool, String> {
        let offer = |thread: &Thread| match thread.state {
            State::Waiting(Pause::Shuffle { word, lanes }) => Some((word, lanes as usize)),
            _ => None,
        };
        let threads = &mut self.threads[warp.clone()];
        if threads.iter().all(|thread| offer(thread).is_none()) {
            return Ok(false);
        }
        let offers: Option<Vec<_>> = threads.iter().map(offer).collect();
        let offers = offers.ok_or_else(|| {
            format!("threads {warp:?}: only part of the warp reaches a shuffle; is the warp size hard-coded?")
        })?;
        for (lane, thread) in threads.iter_mut().enumerate() {
            let partner = lane ^ offers[lane].1;
            let outside =
                || format!("a shuffle names lane {partner} of a warp of {}; is the warp size hard-coded?", warp.len());
            thread.state = State::Ready(offers.get(partner).ok_or_else(outside)?.0);
        }
        Ok(true)
    }

    fn release_barrier(&mut self) -> Result<(), String> {
        let barrier = |thread: &Thread| match thread.state {
            State::Waiting(Pause::Barrier { site, vote }) => (Some(site), vote),
            _ => (None, false),
        };
        if let Some(other) = self.threads.iter().position(|thread| barrier(thread).0 != barrier(&self.threads[0]).0) {
            return Err(format!("divergent barrier: threads 0 and {other} do not reach the same one"));
        }
        let any = self.threads.iter().any(|thread| barrier(thread).1);
        self.threads.iter_mut().for_each(|thread| thread.state = State::Ready(any.into()));
        self.running.memory.borrow_mut().pass_barrier();
        Ok(())
    }
}
