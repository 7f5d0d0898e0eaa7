//! Each built-in backend passes the conformance suite.

mod common;

use common::{TestDir, dynamic_library, run};

fn passes(report: serde_json::Value, at_least: u64) {
    let counts = &report["counts"];
    assert!(report["passed"] == true && counts["pass"].as_u64().unwrap() >= at_least, "{counts}");
    let mut of_ops = report["cases"].as_array().unwrap().iter().filter(|case| case["op"] != "driver");
    assert!(of_ops.all(|case| case["verdict"] == "pass"), "{counts}");
}

#[test]
#[ignore = "slow"]
fn cpu() {
    let dir = TestDir::new();
    passes(dir.gemcut("conform --device cpu --json --junit report.xml").json(), 1000);
    assert!(String::from_utf8(dir.read("report.xml")).unwrap().contains("<testcase name=\"randn/f32/1025\""));
}

#[test]
fn a_sample_on_the_cpu_and_the_simulator() {
    for device in ["cpu", "sim:0"] {
        passes(TestDir::new().gemcut(&format!("conform --device {device} --quick --json --timeout 300")).json(), 1000);
    }
}

/// The families whose threads work together. The others do not depend on the warp's size, so one device shows enough.
const USING_WARPS: &str = "--family attention --family channel_norm --family convolution --family distance \
                           --family indexing --family matmul --family neighbours --family reduction \
                           --family rowwise --family scan --family sort";

#[test]
#[ignore = "slow"]
fn a_sample_with_warps_of_64() {
    let line = format!("conform --device sim:1 --quick {USING_WARPS} --json --timeout 300");
    passes(TestDir::new().gemcut(&line).json(), 400);
}

#[test]
#[ignore = "thousands of compiles"]
fn exhaustive_on_the_simulator() {
    let dir = TestDir::new();
    for (device, families) in [("sim:0", ""), ("sim:1", USING_WARPS)] {
        passes(dir.gemcut(&format!("conform --device {device} {families} --json --timeout 300")).json(), 1000);
    }
}

#[test]
#[ignore = "slow"]
fn amd_on_the_hip_test_double() {
    let (dir, double) = (TestDir::new(), std::fs::read(dynamic_library("gemcut-hip-double")).unwrap());
    // Each wavefront size, and each ROCm's file names.
    for (device, major, architecture, families) in [
        ("amd:0", 6, "gfx90a", "--family driver --family indexing --family random --family sort"),
        ("amd:1", 7, "gfx1100", "--family distance --family copy"),
    ] {
        for library in ["amdhip64", "hiprtc"] {
            dir.write(&format!("rocm{major}/lib/lib{library}.so.{major}"), &double);
        }
        let gemcut = |line: &str| {
            run(dir.command(line).args(["--device", device]).env("ROCM_PATH", dir.path(&format!("rocm{major}"))))
        };
        assert_eq!(gemcut("devices --json").json()[0]["architecture"], architecture);
        passes(gemcut(&format!("conform --quick {families} --json --timeout 300")).json(), 50);
        assert!(gemcut("bench --only 37x41x43 --json").json()["rows"][0]["seconds"].as_f64().unwrap() > 0.0);
        gemcut("run randn --arg size=100000,100000").fails(1, "out of memory");
    }
}
