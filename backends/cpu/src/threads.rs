//! Shares tasks among our own threads, or among a host's.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use gemcut_runtime::{KernelSpec, Result, Stream};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Less work than this, in estimated nanoseconds, is done before another thread could wake.
const WORK_PER_THREAD: usize = 25_000;
/// Small tasks are claimed several at a time, up to this much work.
const WORK_PER_CLAIM: usize = 5_000;

/// A host's own threads. On `cpu`, a stream that is not the default is a pointer to one of these.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HostThreads {
    /// The most threads that may be used, the caller's included.
    pub count: usize,
    /// Calls `work(context)` on one to `threads` threads at once, and returns when every call has.
    pub run: unsafe extern "C" fn(threads: usize, work: unsafe extern "C" fn(*mut c_void), context: *mut c_void),
}

/// A kernel whose one choice is how many elements a task takes.
pub(crate) fn chunked(name: &'static str, family: &'static str) -> KernelSpec {
    KernelSpec::new(name, family, &["N"]).pow2_param("CHUNK", 1 << 10, 1 << 20)
}

/// The cores that this process may use, or `RAYON_NUM_THREADS`.
pub(crate) fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let setting = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        setting.filter(|count| (1..=4096).contains(count)).unwrap_or_else(cores)
    });
    *COUNT
}

/// The threads that help the caller. A forked child inherits none of them, nor a usable lock, so it makes its own.
fn helpers() -> Option<&'static ThreadPool> {
    static POOL: AtomicPtr<(u32, ThreadPool)> = AtomicPtr::new(std::ptr::null_mut());
    let seen = POOL.load(Ordering::Acquire);
    // SAFETY: the pointer is null or a leaked box.
    if let Some((_, pool)) = unsafe { seen.as_ref() }.filter(|(process, _)| *process == std::process::id()) {
        return Some(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(count() - 1).thread_name(|i| format!("gemcut-{i}")).build().ok()?;
    let made = Box::into_raw(Box::new((std::process::id(), pool)));
    if POOL.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire).is_err() {
        // SAFETY: another thread won, so nothing else has seen this box.
        drop(unsafe { Box::from_raw(made) });
    }
    helpers()
}

/// Calls `run` on ranges that together cover `0..tasks` once. Each task takes about `cost` nanoseconds.
pub(crate) fn share(stream: Stream, tasks: usize, cost: usize, run: &(dyn Fn(Range<usize>) + Sync)) {
    // SAFETY: `Plan::run` requires a stream of this device, which is null or one of these.
    let host = unsafe { stream.0.cast::<HostThreads>().as_ref() };
    let threads =
        host.map_or_else(count, |host| host.count).min(tasks).min(tasks.saturating_mul(cost) / WORK_PER_THREAD);
    if threads <= 1 {
        return run(0..tasks);
    }
    let (next, claim) = (AtomicUsize::new(0), (WORK_PER_CLAIM / cost).max(1));
    let work = || {
        while let Some(first) = Some(next.fetch_add(claim, Ordering::Relaxed)).filter(|&first| first < tasks) {
            run(first..tasks.min(first + claim));
        }
    };
    if let Some(host) = host {
        unsafe extern "C" fn call(work: *mut c_void) {
            // SAFETY: the context is the reference below, which outlives the host's `run`.
            unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() }
        }
        let mut work: &(dyn Fn() + Sync) = &work;
        // SAFETY: the host calls `call` only with this context, and waits for it.
        unsafe { (host.run)(threads, call, (&raw mut work).cast()) };
    } else if let Some(pool) = helpers() {
        pool.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    } else {
        work();
    }
}

/// As [`share`], for tasks that may fail.
pub(crate) fn try_share(
    stream: Stream,
    tasks: usize,
    cost: usize,
    run: &(dyn Fn(Range<usize>) -> Result<()> + Sync),
) -> Result<()> {
    let failure = OnceLock::new();
    share(stream, tasks, cost.max(1), &|tasks| {
        if let Err(error) = run(tasks) {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}
