//! The simulator finds each fault that is planted in a kernel. The kernel's op is registered at run time.

use std::sync::Once;

use gemcut::extend::{
    Args, Case, Driver, Expected, Input, Inputs, Launch, Memory, Operator, Planner, Reference, register_op,
};
use gemcut::host::{ArgKind, Layout, Schema, Stream, Value};
use gemcut::{DType, Device, DeviceInfo, Generator, Result};
use gemcut_conformance::{Suite, Verdict};

const THREADS: usize = 128;
const WARP_HINT: &str = "is the warp size hard-coded?";

/// In the order of `planted.cu`: each fault, and what is said of it at warp 32 and at warp 64.
const FAULTS: [(&str, [&str; 2]); 14] = [
    ("sound", [""; 2]),
    ("past-the-end", ["reads 4 bytes past the end of a buffer"; 2]),
    ("before-the-start", ["reads 4 bytes before the start of a buffer"; 2]),
    ("writes-input", ["writes to memory that it may only read"; 2]),
    ("misaligned", ["a misaligned access"; 2]),
    ("shared-index", ["an index is outside its array"; 2]),
    ("shared-pointer", ["writes 4 bytes past the end of a shared variable"; 2]),
    ("unwritten", ["reads shared memory that nothing wrote"; 2]),
    ("missing-barrier", ["no barrier between"; 2]),
    ("reuse-without-barrier", ["missing barrier: it writes shared memory that another thread read"; 2]),
    ("divergent-barrier", ["divergent barrier"; 2]),
    ("warp-32", ["", "elements are wrong"]),
    ("warp-64", [WARP_HINT, ""]),
    ("too-much-shared", ["80000 bytes of shared memory, past the device's limit"; 2]),
];

struct Planted;

impl Operator for Planted {
    fn schema(&self) -> Schema {
        Schema::new("planted", "test", "Scaled sums of runs")
            .arg("in", ArgKind::Tensor)
            .arg("fault", ArgKind::Int)
            .arg("scale", ArgKind::Scalar)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", DType::F32, &[args.tensor(0).numel() / THREADS])?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let mut kernel = planner.kernel("planted", &[include_str!("planted.cu")]);
        kernel.constant("FAULT", planner.args.int(1) as usize).scalar("scale", DType::F32, 2);
        kernel.reads("in", DType::F32, Memory::Input(0)).writes("out", DType::F32, Memory::Output(0));
        // SAFETY: it runs only on the simulator, which stops it before any stray access.
        unsafe { planner.launch(kernel, planner.outputs[0].numel(), THREADS) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let sum = |run: usize| (0..THREADS).map(|i| inputs.tensors[0].at(&[run * THREADS + i]).to_f64()).sum::<f64>();
        Box::new(move |_, index| Expected::within(sum(index[0]) * inputs.scalars[0].to_f64(), 1e-4))
    }

    fn cases(&self) -> Vec<Case> {
        let case = |name| Case::new(name).tensor(Input::new(DType::F32, &[3 * THREADS]));
        FAULTS
            .iter()
            .zip(0..)
            .map(|((name, _), fault)| case(*name).value(Value::Int(fault)).value(Value::Float(0.5)))
            .collect()
    }
}

#[test]
fn each_planted_fault_is_a_failed_case_that_names_the_kernel() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| _ = register_op(Planted).unwrap());
    for (ordinal, device) in ["sim:0", "sim:1"].into_iter().enumerate() {
        let report = Suite::new(device).op("planted").run().unwrap();
        for (name, expected) in FAULTS {
            let case = report.cases().iter().find(|case| case.id == format!("planted/{name}")).unwrap();
            match expected[ordinal] {
                "" => assert_eq!(case.verdict, Verdict::Pass, "{device}: {case:?}"),
                text => assert!(
                    case.verdict == Verdict::Fail
                        && case.message.contains(text)
                        && case.message.contains("kernel planted"),
                    "{device}: {case:?}"
                ),
            }
        }
    }
}

#[test]
fn a_launch_past_the_devices_limits_is_refused() {
    let mut info = DeviceInfo::new("small", "small");
    (info.max_threads, info.max_blocks) = (64, 8);
    let simulator = gemcut_simulator::Simulator::new(vec![info]);
    let binary = simulator.compile("small", "extern \"C\" __global__ void empty(const int&) {}").unwrap();
    // SAFETY: the kernel is the simulator's own, and touches nothing.
    let launch = |grid| unsafe {
        simulator.launch(0, &Launch::new(simulator.load(0, &binary, "empty")?, grid, &[0; 8], &[], Stream::DEFAULT))
    };
    launch([8, 64]).unwrap();
    assert!(launch([8, 65]).unwrap_err().to_string().contains("65 threads in a block, past the device's limit of 64"));
    assert!(launch([9, 64]).unwrap_err().to_string().contains("9 blocks, past the device's limit of 8"));
}

#[test]
fn several_threads_use_it_at_once() {
    let distances = |seed, device| {
        let points =
            gemcut::randn(&[40, 24], &mut Generator::new(seed), DType::F64, Device::named(device).unwrap()).unwrap();
        gemcut::cdist(&points, &points, 1.0).unwrap().to_vec::<f64>().unwrap()
    };
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                for seed in thread * 4..thread * 4 + 4 {
                    let (simulated, real) =
                        (distances(seed, ["sim:0", "sim:1"][thread as usize % 2]), distances(seed, "cpu"));
                    assert!(simulated.iter().zip(real).all(|(a, b)| (a - b).abs() < 1e-9));
                }
            });
        }
    });
}
