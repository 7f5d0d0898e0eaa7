//! The suite finds each fault that is planted in a backend, and goes on.

use std::sync::Once;
use std::time::Duration;

use gemcut::extend::{Backend, Driver, Memory, Override, Planner, register_backend};
use gemcut::{DType, DeviceInfo, Error, Result};
use gemcut_conformance::{Report, Suite, Verdict};
use gemcut_runtime::{Element, Scalar, Walk, with_element};

const FAULTS: [&str; 13] = [
    "sound", "latch", "bf16", "strides", "short", "overrun", "hang", "crash", "panic", "input", "decline", "idle",
    "flaky",
];

struct Host;

// SAFETY: the default methods describe host memory.
unsafe impl Driver for Host {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let mut info = DeviceInfo::new("broken", "none");
        info.dtypes.retain(|&dtype| dtype != DType::F64);
        info.simulated = true;
        Ok(vec![info])
    }
}

/// A plain `select_scatter` with one thing wrong.
fn plan(planner: &mut Planner<'_>, fault: &'static str) -> Result<()> {
    let (input, src, out) =
        (planner.args.tensor(0).clone(), planner.args.tensor(1).clone(), planner.outputs[0].clone());
    let dim = planner.args.int(2).rem_euclid(out.rank() as i64) as usize;
    let (size, inner) = (out.shape()[dim], out.shape()[dim + 1..].iter().product::<usize>());
    let (index, dtype) = (planner.args.int(3).rem_euclid(size as i64) as usize, out.dtype());
    if fault == "decline" && !input.is_contiguous() {
        return Err(Error::unsupported("it is strided"));
    }
    let first_address = std::sync::OnceLock::new();
    let step = move |call: &gemcut_runtime::Invocation<'_>| {
        let base = |memory| match memory {
            Memory::Output(_) if fault == "latch" => {
                *first_address.get_or_init(|| call.address(memory) as usize) as *mut u8
            }
            _ => call.address(memory),
        };
        let address = |memory, layout: &gemcut::host::Layout, position: usize| {
            let offset = if fault == "strides" && !layout.strides().iter().any(|&stride| stride <= 0) {
                position as isize
            } else {
                Walk::row_major(layout).offsets(position)[0]
            };
            base(memory).wrapping_offset(offset * layout.dtype().size() as isize)
        };
        // SAFETY: a planted fault strays only into the suite's guard bands, or ends the worker process.
        unsafe {
            for position in 0..out.numel() - usize::from(fault == "short") {
                let in_src = position / inner / size * inner + position % inner;
                let (memory, layout, at) = if position / inner % size == index {
                    (Memory::Input(1), &src, in_src)
                } else {
                    (Memory::Input(0), &input, position)
                };
                let mut value = with_element!(layout.dtype(), T => T::read(address(memory, layout, at)).to_scalar());
                if fault == "bf16" && dtype == DType::BF16 && position == 5 {
                    value = Scalar::Float(value.to_f64() * 1.01);
                }
                with_element!(dtype, T => address(Memory::Output(0), &out, position).cast::<T>().write(T::from_scalar(value)));
            }
            let first = call.address(Memory::Output(0));
            match (fault, dtype) {
                ("overrun", _) => first.offset(out.extent().end).write(0),
                ("input", _) => *call.address(Memory::Input(1)) ^= 1,
                ("flaky", _) if second_run() => *first ^= 1,
                ("crash", DType::I8) => std::process::abort(),
                ("panic", DType::I8) => panic!("planted <b>&"),
                ("hang", DType::I8) => loop {
                    std::thread::park();
                },
                _ => {}
            }
        }
        Ok(())
    };
    // SAFETY: the suite fills an output before each run, so what a fault leaves unwritten is still initialised.
    unsafe { planner.call(step) }
}

fn second_run() -> bool {
    static RUNS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    RUNS.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 2 == 1
}

fn suite(fault: &str) -> Suite {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        for fault in FAULTS {
            let target = if fault == "idle" { "cdist" } else { "select_scatter" };
            register_backend(
                Backend::new(fault, Host)
                    .with_override(Override::new(target, fault, move |planner| plan(planner, fault))),
            )
            .unwrap();
        }
    });
    Suite::new(fault).op("select_scatter").quick()
}

/// Some case failed, and each that did has `id` in its id and `message` in its message.
#[track_caller]
fn assert_fails(report: &Report, id: &str, message: &str) {
    let failures: Vec<_> = report.cases().iter().filter(|case| case.verdict == Verdict::Fail).collect();
    assert!(!report.passed() && !failures.is_empty(), "{report}");
    assert!(failures.iter().all(|case| case.id.contains(id) && case.message.contains(message)), "{report}");
}

#[test]
fn the_sound_one_passes_and_what_it_lacks_is_counted_apart() {
    let report = suite("sound").run().unwrap();
    assert!(report.passed() && report.count(Verdict::Unsupported) == 2, "{report}");
}

#[test]
fn wrong_only_in_bf16() {
    let report = suite("bf16").run().unwrap();
    assert_fails(&report, "/bf16/", "1 of ");
    let text = report.to_string();
    assert!(text.contains("the worst is at [0, 5]: expected ") && text.contains("2 FAIL"), "{text}");
    assert!(
        text.contains("repeat: gemcut conform --device bf16 --case select_scatter/bf16/5x48/dim=0/index=3\n"),
        "{text}"
    );
    assert_fails(&suite("bf16").case("select_scatter/bf16/5x48/dim=0/index=3").run().unwrap(), "5x48", "1 of 240");
}

#[test]
fn ignoring_strides() {
    assert_fails(&suite("strides").run().unwrap(), "/input-", "elements are wrong");
}

#[test]
fn one_element_short() {
    let report = suite("short").run().unwrap();
    assert_fails(&report, "", "`out`");
    // In place, the last element is right already.
    let mut passed = report.cases().iter().filter(|case| case.verdict == Verdict::Pass);
    assert!(
        passed.all(|case| case.id.contains("refused")
            || case.id.contains("in-place")
            || case.id.contains("out-expanded")),
        "{report}"
    );
}

#[test]
fn writing_past_the_end() {
    assert_fails(&suite("overrun").run().unwrap(), "", "it wrote outside `out`");
}

#[test]
fn changing_an_input() {
    assert_fails(&suite("input").run().unwrap(), "", "it changed its input `src`");
}

#[test]
fn differing_from_run_to_run() {
    assert_fails(&suite("flaky").run().unwrap(), "", "other bits in a second run");
}

#[test]
fn keeping_an_address_from_an_earlier_run() {
    assert_fails(&suite("latch").run().unwrap(), "", "other bits in a second run");
}

#[test]
fn each_run_in_one_test_has_its_own_heuristics() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "version: 1\nbackend: cpu\nkernels: {cpu_randn: {params: {CHUNK: N}}}").unwrap();
    let suite = || Suite::new("cpu").case("randn/f32/1025");
    assert!(suite().run().unwrap().passed());
    assert_fails(&suite().heuristics(file.path()).run().unwrap(), "", "CHUNK of cpu_randn cannot be 1025");
}

#[test]
fn never_returning() {
    let report = suite("hang").timeout(Duration::from_secs(5)).run().unwrap();
    assert_fails(&report, "/i8/", "timed out");
    assert!(report.cases().iter().any(|case| case.dtype == "u8" && case.verdict == Verdict::Pass));
}

#[test]
fn crashing_or_panicking() {
    assert_fails(&suite("crash").run().unwrap(), "/i8/", "it crashed (signal: 6");
    let report = suite("panic").run().unwrap();
    assert_fails(&report, "/i8/", "it panicked: planted");
    assert!(report.to_junit().contains("planted &lt;b&gt;&amp;") && report.to_junit().contains("failures=\"2\""));
}

#[test]
fn declining_what_it_claims() {
    assert_fails(&suite("decline").run().unwrap(), "/input-", "it declined a call that it claims");
}

#[test]
fn running_nothing() {
    let report = suite("idle").run().unwrap();
    assert!(!report.passed() && report.count(Verdict::Unsupported) == report.cases().len(), "{report}");
    assert!(report.to_junit().contains("failures=\"1\""));
}
