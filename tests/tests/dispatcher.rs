//! The registry, the plan cache and the heuristics layers, seen through drivers that only count.

use std::alloc::{GlobalAlloc, Layout as Allocation, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use gemcut::extend::{Args, Case, Inputs, Operator, Reference, register_op};
use gemcut::extend::{Backend, Driver, KernelHandle, Launch, Override, register_backend, register_override};
use gemcut::host::{HostThreads, Layout, Philox, Schema, Stream, Value, View, op};
use gemcut::{DType, Device, DeviceInfo, Error, ErrorKind, Generator, Result};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct CountingAllocator;

// SAFETY: it passes every call to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Allocation) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Allocation) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(data, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// A registration empties the plan cache, which other tests here watch.
static REGISTRY: Mutex<()> = Mutex::new(());

struct Counter(Arc<AtomicUsize>);

// SAFETY: these tests give it no memory, and read none.
unsafe impl Driver for Counter {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let device = |architecture| {
            let mut info = DeviceInfo::new("counts", architecture);
            (info.runs_portable_kernels, info.simulated) = (true, true);
            info
        };
        Ok(vec![device("old"), device("new")])
    }

    fn compiler(&self) -> Result<String> {
        Ok("none".into())
    }

    fn compile(&self, _: &str, _: &str) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    unsafe fn load(&self, _: usize, _: &[u8], _: &str) -> Result<KernelHandle> {
        Ok(KernelHandle(self.0.fetch_add(1, Ordering::Relaxed) as u64))
    }

    unsafe fn launch(&self, _: usize, _: &Launch<'_>) -> Result<()> {
        Ok(())
    }
}

/// Its two devices, and the number of kernels that they have loaded.
fn counting(name: &str, build: impl FnOnce(Backend) -> Backend) -> ([Device; 2], Arc<AtomicUsize>) {
    let loads = Arc::default();
    register_backend(build(Backend::new(name, Counter(Arc::clone(&loads))))).unwrap();
    ([0, 1].map(|ordinal| Device::named(&format!("{name}:{ordinal}")).unwrap()), loads)
}

fn points<'a>(device: Device, address: usize, shape: &'a [usize], strides: &'a [isize]) -> View<'a> {
    View::new(device, without_provenance_mut(address), DType::F32, shape, strides)
}

fn randn_args(size: &[i64]) -> [Value<'_>; 2] {
    [Value::Ints(size), Value::Generator(Philox::new(0, 0))]
}

#[test]
fn a_cached_call_does_not_allocate() {
    let _alone = REGISTRY.lock();
    let ([device, _], _) = counting("frugal", |backend| backend);
    let (cdist, x) = (op("cdist").unwrap(), Value::Tensor(points(device, 1 << 20, &[2, 8, 64], &[512, 64, 1])));
    let out = points(device, 1 << 30, &[2, 8, 8], &[64, 8, 1]);
    // SAFETY: this driver follows no pointer.
    let call = || unsafe {
        cdist.plan_into(device, &[x, x], &[out]).unwrap().run(&[x, x], &[out.data], null_mut(), Stream::DEFAULT)
    };
    call().unwrap();
    let before = ALLOCATIONS.get();
    call().unwrap();
    assert!(before > 0 && ALLOCATIONS.get() == before);
}

#[test]
fn a_cached_plan_never_stands_in_for_a_call_that_is_wrong() {
    let _alone = REGISTRY.lock();
    let ([device, other], _) = counting("strict", |backend| backend);
    let plan = |x: View<'_>, out| {
        op("cdist").unwrap().plan_into(
            device,
            &[Value::Tensor(x), Value::Tensor(x)],
            &[points(device, out, &[4, 4], &[4, 1])],
        )
    };
    plan(points(device, 4096, &[4, 4], &[4, 1]), 8192).unwrap();
    for (x, out, problem) in [
        (points(device, 4096, &[4, 4], &[4, 1]), 4112, "`out` must not share memory with `x1`"),
        (points(device, 0, &[4, 4], &[4, 1]), 8192, "null"),
        (points(device, 4097, &[4, 4], &[4, 1]), 8192, "must be aligned"),
        (points(other, 4096, &[4, 4], &[4, 1]), 8192, "is on strict:1"),
        (points(device, 4096, &[4, 4], &[4]), 8192, "2 dimensions but 1 strides"),
        (points(device, 4096, &[4, 4], &[isize::MIN, 1]), 8192, "reach past"),
    ] {
        let error = plan(x, out).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn every_length_needs_only_a_few_kernels_and_the_plan_cache_is_bounded() {
    let _alone = REGISTRY.lock();
    let ([device, _], loads) = counting("thrifty", |backend| backend);
    for length in 1..=512 {
        op("randn").unwrap().plan(device, &randn_args(&[length as i64])).unwrap();
        let (shape, strides) = ([length, 64], [64, 1]);
        let (rows, row) =
            (Value::Tensor(points(device, 4096, &shape, &strides)), Value::Tensor(points(device, 4096, &[64], &[1])));
        op("select_scatter").unwrap().plan(device, &[rows, row, Value::Int(0), Value::Int(0)]).unwrap();
        op("cdist").unwrap().plan(device, &[rows, rows]).unwrap();
    }
    assert!(loads.load(Ordering::Relaxed) <= 12, "{loads:?}");

    let dim = [Value::Int(1)];
    for (name, tensors, rest) in
        [("add", 2, &[][..]), ("sum", 1, &[]), ("softmax", 1, &dim), ("cumsum", 1, &dim), ("sort", 1, &[])]
    {
        let before = loads.load(Ordering::Relaxed);
        for length in 1..=512 {
            let (shape, strides) = ([8, length], [length as isize, 1]);
            let args = [&vec![Value::Tensor(points(device, 4096, &shape, &strides)); tensors], rest].concat();
            op(name).unwrap().plan(device, &args).unwrap();
        }
        // At most one for each power of two.
        assert!(loads.load(Ordering::Relaxed) - before <= 10, "{name}: {loads:?} from {before}");
    }

    let plan = |length| Arc::downgrade(&op("randn").unwrap().plan(device, &randn_args(&[length])).unwrap());
    let (idle, busy) = (plan(1), plan(2));
    (3..20_000).for_each(|length| drop((plan(length), plan(2))));
    assert!(idle.upgrade().is_none() && busy.upgrade().is_some());
}

#[test]
fn overrides_go_from_architecture_to_vendor_to_portable_and_only_unsupported_moves_on() {
    let _alone = REGISTRY.lock();
    let answer = |error: Error| move |_: &mut gemcut::extend::Planner<'_>| Err(error.clone());
    // SAFETY: its plan is never run.
    let accept = |planner: &mut gemcut::extend::Planner<'_>| unsafe { planner.call(|_| Ok(())) };
    let ([old, new], _) =
        counting("layered", |backend| {
            backend
                .with_override(Override::new("randn", "for new", accept).only_on("new"))
                .with_override(Override::new("random", "for the family", answer(Error::unsupported("too small"))))
        });
    let randn = op("randn").unwrap();
    assert_eq!(randn.plan(new, &randn_args(&[4])).unwrap().implementation(), "for new");
    assert_eq!(randn.plan(old, &randn_args(&[4])).unwrap().implementation(), "portable");
    assert_eq!(
        randn.explain(old, &randn_args(&[4])).unwrap().declined,
        [("for the family".into(), "too small".into())]
    );

    register_override("layered", Override::new("randn", "late", answer(Error::device("on fire")))).unwrap();
    assert_eq!(randn.plan(old, &randn_args(&[4])).unwrap_err().kind(), ErrorKind::Device);
    let error = register_override("layered", Override::new("rand_n", "lost", |_| Ok(()))).unwrap_err();
    assert!(error.to_string().contains("did you mean \"randn\"?"), "{error}");
}

/// An op with a name and a family, and nothing else.
struct Bare(&'static str, &'static str);

impl Operator for Bare {
    fn schema(&self) -> Schema {
        Schema::new(self.0, self.1, "Nothing")
    }

    fn infer(&self, _: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", DType::F32, &[1])?])
    }

    fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
        unreachable!("it has no cases")
    }

    fn cases(&self) -> Vec<Case> {
        Vec::new()
    }
}

#[test]
fn an_override_sees_only_the_ops_that_it_was_written_for() {
    let _alone = REGISTRY.lock();
    // A new op with a family's name would take over the overrides that vendors have written for the family.
    let ops = gemcut::host::ops();
    let is_a_family = |name: &&str| ops.iter().any(|op| op.schema().family == *name);
    assert_eq!(
        Vec::from_iter(ops.iter().map(|op| op.name()).filter(is_a_family)),
        ["attention", "convolution", "sort"]
    );

    for (name, family) in [("shuffle", "sort"), ("cummin_late", "scan"), ("matmul", "ours"), ("second", "ours")] {
        let error = register_op(Bare(name, family)).unwrap().plan(Device::cpu().unwrap(), &[]).unwrap_err();
        assert!(error.to_string().contains("it has no implementation"), "{error}");
    }
    let ([device, _], _) = counting("choosy", |backend| {
        let add = |backend: Backend, target| backend.with_override(Override::new(target, target, |_| Ok(())));
        ["sort", "scan", "ours"].into_iter().fold(backend, add)
    });
    register_op(Bare("third", "ours")).unwrap();
    for (name, expected) in [
        ("sort", &["sort", "portable"][..]),
        ("topk", &["portable", "composition"]),
        ("shuffle", &["portable"]),
        ("cumsum", &["scan", "portable"]),
        ("cummin_late", &["portable"]),
        ("second", &["ours", "portable"]),
        ("third", &["portable"]),
    ] {
        assert_eq!(op(name).unwrap().implementations(device), expected, "{name}");
    }
    assert_eq!(op("topk").unwrap().implementations(Device::cpu().unwrap()), ["cpu simd", "composition"]);
}

#[test]
fn an_override_of_knn_sees_only_the_calls_that_it_was_written_for() {
    let _alone = REGISTRY.lock();
    let overriding = Override::new("knn", "ours", |_| Err(Error::new(ErrorKind::Device, "it was offered")));
    let ([device, _], _) = counting("searching", |backend| backend.with_override(overriding));
    let tensor =
        |dtype, shape, strides| Value::Tensor(View::new(device, without_provenance_mut(256), dtype, shape, strides));
    let [matrix, halves] = [DType::F32, DType::F16].map(|dtype| tensor(dtype, &[2, 2], &[2, 1]));
    let (vector, batches) = (tensor(DType::F32, &[2], &[1]), tensor(DType::F32, &[3, 2, 2], &[4, 2, 1]));
    let is_offered = |(queries, points, metric)| {
        let args = [queries, points, Value::Int(1), Value::Float(2.0), Value::Int(metric)];
        op("knn").unwrap().explain(device, &args).is_err_and(|error| error.to_string().contains("it was offered"))
    };
    let calls =
        [(matrix, matrix, 0), (matrix, matrix, 1), (matrix, halves, 0), (vector, matrix, 0), (matrix, batches, 0)];
    assert_eq!(calls.map(is_offered), [true, false, false, false, false]);
}

#[test]
fn heuristics_go_from_default_to_vendor_to_architecture_to_user() {
    let _alone = REGISTRY.lock();
    let file =
        |head: &str, rule: &str| format!("version: 1\n{head}\nkernels:\n  randn:\n    params:\n      BLOCK: {rule}\n");
    let ([old, new], _) = counting("tuned", |backend| {
        backend
            .heuristics("new.yaml", &file("arch: new", "64"))
            .heuristics("vendor.yaml", &file("", "[{when: N > 1, then: 32}]"))
    });
    let block = |device, length| {
        let choice = op("randn").unwrap().explain(device, &randn_args(&[length])).unwrap().choices.remove(0);
        (choice.value, choice.layer, choice.line)
    };
    let defaults = include_str!("../../core/ops/src/random/defaults.yaml").lines().zip(1..);
    let mut of_randn = defaults.skip_while(|(line, _)| line.trim() != "randn:");
    let default_line = of_randn.find(|(line, _)| line.contains("BLOCK:")).unwrap().1;
    assert_eq!(
        [block(old, 1), block(old, 2), block(new, 2)],
        [(256, "default", default_line), (32, "vendor", 6), (64, "architecture", 6)]
    );

    let user = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&user, file("backend: tuned", "N")).unwrap();
    gemcut::load_heuristics(&user).unwrap();
    assert_eq!(
        [block(new, 2), block(Device::named("sim:0").unwrap(), 2)],
        [(2, "user", 6), (256, "default", default_line)]
    );
    let error = op("randn").unwrap().plan(new, &randn_args(&[3])).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Heuristics
            && error.to_string().contains(":6:14: with N=3: BLOCK of randn cannot be 3"),
        "{error}"
    );
}

#[test]
fn the_cpu_gives_the_same_bits_on_any_number_of_a_hosts_threads() {
    static MOST: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn run(threads: usize, work: unsafe extern "C" fn(*mut c_void), context: *mut c_void) {
        MOST.fetch_max(threads, Ordering::Relaxed);
        let context = context.expose_provenance();
        // SAFETY: the context is the one that came with `work`, and the scope waits for every call.
        let call = || unsafe { work(context as *mut c_void) };
        std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(call))));
    }
    let (cpu, args) = (Device::cpu().unwrap(), randn_args(&[1 << 20]));
    let expected: Vec<f32> =
        gemcut::randn(&[1 << 20], &mut Generator::new(0), DType::F32, cpu).unwrap().to_vec().unwrap();
    for count in [1, 3, 7] {
        let (mut threads, mut out) = (HostThreads { count, run }, vec![0f32; 1 << 20]);
        let view = View::new(cpu, out.as_mut_ptr().cast(), DType::F32, &[1 << 20], &[1]);
        let plan = op("randn").unwrap().plan_into(cpu, &args, &[view]).unwrap();
        // SAFETY: this is the planned output, and the stream points to a live table.
        unsafe { plan.run(&args, &[view.data], null_mut(), Stream((&raw mut threads).cast())) }.unwrap();
        assert!(out == expected && MOST.load(Ordering::Relaxed).max(1) == count);
    }
}
