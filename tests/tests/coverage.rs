//! What a run of the suite covers and counts, and how planning treats a device's limits.

use std::collections::BTreeSet;
use std::sync::Once;
use std::time::Duration;

use gemcut::extend::{Backend, Driver, KernelHandle, Launch, register_backend};
use gemcut::host::Explanation;
use gemcut::{Device, DeviceInfo, Result};
use gemcut_conformance::catalog::Test;
use gemcut_conformance::stage::Stage;
use gemcut_conformance::{Suite, Verdict};
use gemcut_runtime::Effort;

/// A driver that compiles and launches nothing, and may never finish one of the two.
struct Idle(&'static str);

impl Idle {
    fn stall_if(&self, name: &str) {
        if self.0 == name {
            std::thread::sleep(Duration::MAX);
        }
    }
}

// SAFETY: its memory is the host's, and the suite fills each output before a run.
unsafe impl Driver for Idle {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let mut info = DeviceInfo::new(self.0, "none");
        (info.warp_size, info.units, info.runs_portable_kernels) = (32, 4, true);
        (info.simulated, info.shares_host_memory) = (true, true);
        let (mut little_memory, mut few_threads) = (info.clone(), info.clone());
        (little_memory.shared_memory, few_threads.max_threads) = (1024, 128);
        Ok(vec![info, little_memory, few_threads])
    }

    fn compiler(&self) -> Result<String> {
        Ok(self.0.into())
    }

    fn compile(&self, _: &str, _: &str) -> Result<Vec<u8>> {
        self.stall_if("slow_compiler");
        Ok(Vec::new())
    }

    unsafe fn load(&self, _: usize, _: &[u8], _: &str) -> Result<KernelHandle> {
        Ok(KernelHandle(0))
    }

    unsafe fn launch(&self, _: usize, _: &Launch<'_>) -> Result<()> {
        self.stall_if("slow_kernel");
        Ok(())
    }
}

fn device(name: &str) -> Device {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        for name in ["idle", "slow_compiler", "slow_kernel"] {
            register_backend(Backend::new(name, Idle(name))).unwrap();
        }
    });
    Device::named(name).unwrap()
}

fn suite(name: &str) -> Suite {
    Suite::new(&device(name).to_string())
}

/// How each case that is neither large nor refused would run.
fn explanations(device: Device) -> impl Iterator<Item = Result<Explanation>> {
    let tests = gemcut::host::ops().into_iter().flat_map(Test::all);
    let tests = tests.filter(|test| test.case.refused.is_none() && test.case.effort != Effort::Large);
    tests.map(move |test| Stage::new(&test, device)?.explain(&[]))
}

#[test]
fn a_quick_run_launches_every_kernel_and_a_driver_that_does_nothing_computes_nothing() {
    let report = suite("idle:0").quick().run().unwrap();
    assert!(!report.passed() && report.count(Verdict::Pass) > 0);
    let counts = &serde_json::from_str::<serde_json::Value>(&report.to_json()).unwrap()["counts"];
    let computed: Vec<_> = report.cases().iter().filter(|case| case.computed).collect();
    assert!(counts["computed"] == 0 && computed.is_empty(), "{computed:?}");

    let mut launched = BTreeSet::new();
    for explanation in explanations(device("idle:0")) {
        for launch in explanation.unwrap().all_launches() {
            // The simulator then holds the kernel to that figure.
            assert!(launch.shared_memory.is_some() || !launch.source.contains("__shared__"), "{}", launch.kernel);
            launched.insert(launch.kernel.clone());
        }
    }
    assert_eq!(report.kernels(), launched.iter().map(String::as_str).collect());

    // So a kernel that no case reaches is missed too.
    let families = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../core/ops/src")).unwrap();
    let files = families.flat_map(|family| std::fs::read_dir(family.unwrap().path().join("kernels"))).flatten();
    let files = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|kind| kind == "cu"));
    let written = files.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    assert_eq!(launched, written.collect());
}

#[test]
fn a_launch_past_the_devices_limits_is_declined_while_planning() {
    for (name, reason) in [
        ("idle:1", "bytes of shared memory; the device has 1024"),
        ("idle:2", "threads in a block; the device has 128"),
    ] {
        let (info, mut declined, mut composed) = (device(name).info(), 0, 0);
        for explanation in explanations(device(name)) {
            match explanation {
                Ok(explanation) => {
                    assert!(explanation.all_launches().iter().all(|launch| {
                        launch.threads <= info.max_threads && launch.shared_memory.unwrap_or(0) <= info.shared_memory
                    }));
                    composed += usize::from(explanation.declined.iter().any(|(_, why)| why.contains(reason)));
                }
                Err(error) => {
                    assert!(error.to_string().contains(reason), "{error}");
                    declined += 1;
                }
            }
        }
        assert!(declined > 0 && composed > 0, "{declined} and {composed}");
        let report = suite(name).case("sort/f32/radix-1300/dim=0/up").run().unwrap();
        assert_eq!(report.count(Verdict::Unsupported), 1, "{report}");
    }
}

#[test]
fn a_family_is_chosen_by_name() {
    let report = suite("cpu").family("scan").op("relu").quick().run().unwrap();
    let ops: BTreeSet<_> = report.cases().iter().map(|case| case.op).collect();
    assert_eq!(Vec::from_iter(ops), ["cumprod", "cumsum", "logcumsumexp", "relu"]);
    let error = suite("cpu").family("scans").run().unwrap_err().to_string();
    assert!(error.contains("no family \"scans\"") && error.contains("scan, search"), "{error}");
}

#[test]
fn a_timeout_says_whether_it_was_spent_compiling_or_running() {
    for (name, phase) in [("slow_compiler", "while compiling"), ("slow_kernel", "while running")] {
        let report = suite(name).case("randn/f32/1025").timeout(Duration::from_secs(4)).run().unwrap();
        assert!(report.cases()[0].message.ends_with(phase), "{report}");
    }
}
