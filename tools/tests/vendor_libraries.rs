//! Which of a vendor's libraries and contexts are used, shown with mocks.

mod common;

use std::process::Command;

use common::{ROOT, TestDir, cc, run};
use gemcut::host::{Allocator, DeviceEvent, Direction, Stream};
use gemcut::{Device, ErrorKind};
use gemcut_runtime::library::{Library, Signature};
use gemcut_runtime::rtc::Compiler;

/// Builds a library from `args`, with a function that returns `status` for each of `names` that they lack.
fn mock(dir: &TestDir, output: &str, names: &[String], status: i32, args: &[&str]) {
    let stub = |name| format!("__attribute__((weak)) int {name}(void) {{ return {status}; }}\n");
    dir.write("rest.c", names.iter().map(stub).collect::<String>());
    cc(dir, output, &[&["rest.c"], args].concat());
}

fn names(prefix: &str, signatures: &[Signature]) -> Vec<String> {
    signatures.iter().map(|signature| format!("{prefix}{}", signature.0)).collect()
}

fn source(name: &str) -> String {
    format!("{ROOT}/tools/tests/mocks/{name}")
}

/// A machine with a driver, the toolkit's stub ahead of it, and NVRTC 12.4 in CUDA_HOME.
fn nvidia_machine() -> TestDir {
    let (dir, functions) = (TestDir::new(), names("", gemcut_nvidia::cuda::Api::SIGNATURES));
    mock(&dir, "driver/libcuda.so.1", &functions, 0, &[&source("cuda.c")]);
    mock(&dir, "stubs/libcuda.so", &functions, 34, &["-Wl,-soname,libcuda.so.1"]);
    nvrtc(&dir, "toolkit/lib64", [12, 4], "80,90");
    dir
}

fn nvrtc(dir: &TestDir, folder: &str, [major, minor]: [u32; 2], architectures: &str) {
    let functions: Vec<_> =
        names("nvrtc", Compiler::SIGNATURES).iter().map(|name| name.replace("Code", "CUBIN")).collect();
    let args = [
        format!("-DMAJOR={major}"),
        format!("-DMINOR={minor}"),
        format!("-DARCHITECTURES={architectures}"),
        source("nvrtc.c"),
    ];
    mock(dir, &format!("{folder}/libnvrtc.so.{major}"), &functions, 0, &args.each_ref().map(String::as_str));
}

fn on_nvidia(dir: &TestDir, line: &str) -> Command {
    let mut command = dir.command(line);
    let search_path = std::env::join_paths(["stubs", "driver"].map(|folder| dir.path(folder))).unwrap();
    command.env_clear().env("PATH", dir.path("")).env("LD_LIBRARY_PATH", search_path);
    command.env("CUDA_HOME", dir.path("toolkit")).env("GEMCUT_CACHE_DIR", dir.path("cache"));
    command
}

#[test]
fn the_toolkits_stub_does_not_hide_the_driver() {
    let dir = nvidia_machine();
    assert!(run(&mut on_nvidia(&dir, "devices")).ok().contains("nvidia:1  Mock GPU"));
    dir.write("stubs/libcuda.so.1", dir.read("stubs/libcuda.so"));
    run(&mut on_nvidia(&dir, "ops --device nvidia")).fails(2, "libcuda.so.1 is the toolkit's stub");
}

#[test]
fn nvrtc_is_the_first_that_supports_the_gpus() {
    let dir = nvidia_machine();
    let problem = "NVRTC 12.4 supports sm_80, sm_90, but not sm_990; run `pip install";
    run(&mut on_nvidia(&dir, "run randn --arg size=3")).fails(1, problem);
    nvrtc(&dir, "driver", [13, 0], "90,990");
    assert!(run(&mut on_nvidia(&dir, "doctor")).ok().contains("kernels compile with NVRTC 13.0"));
    nvrtc(&dir, "toolkit/lib64", [12, 9], "90,990");
    assert!(run(&mut on_nvidia(&dir, "doctor")).ok().contains("kernels compile with NVRTC 12.9"));
}

#[test]
fn a_launch_keeps_the_callers_context_and_device() {
    let dir = nvidia_machine();
    nvrtc(&dir, "toolkit/lib64", [13, 0], "990");
    for (current, device, context, kernel, left) in [
        ("primary0", 0, "primary0", "primary0", "primary0"),
        ("green0", 0, "green0", "any context", "green0"),
        ("green0", 1, "primary1", "primary1", "green0"),
        ("primary1", 0, "primary0", "primary0", "primary1"),
        ("none", 0, "primary0", "primary0", "primary0"),
        ("none", 1, "primary1", "primary1", "none"),
    ] {
        let ran =
            run(on_nvidia(&dir, &format!("run randn --arg size=3 --device nvidia:{device}")).env("CURRENT", current));
        let expected = format!("launched in {context} a kernel of {kernel}\nleft {left} at depth 0\n");
        assert_eq!((ran.status, ran.err), (0, expected), "from {current}");
    }
}

/// The only test here that wakes a driver in this process. Its thread starts with no context.
#[test]
fn nvidias_streams_events_and_copies_run_in_their_own_contexts() -> gemcut::Result<()> {
    let (dir, functions) = (TestDir::new(), names("", gemcut_nvidia::cuda::Api::SIGNATURES));
    mock(&dir, "libcuda.so.1", &functions, 0, &[&source("cuda.c"), "-Wl,-soname,libcuda.so.1"]);
    // SAFETY: the mock is ours, each block holds the 4 bytes that are copied, and each stream goes with its device.
    unsafe {
        let failure = Library::open(dir.path("libcuda.so.1"))?.symbol::<*mut i32>("mock_failure")?;
        let (source, target) = (Device::sharing("CUDA", Some(2), 1)?, Device::named("nvidia:0")?);
        assert_eq!((source.to_string(), source.free_memory()?), ("nvidia:1".into(), Some(1 << 29)));
        let (first, second) = (source.create_stream()?, target.create_stream()?);
        let (from, to) = (Allocator::of(source).alloc(4, first)?, Allocator::of(target).alloc(4, second)?);
        let pinned = Allocator::pinned(target).alloc(4, Stream::DEFAULT)?;
        let (start, end) = (DeviceEvent::new(target, true)?, DeviceEvent::new(target, true)?);

        start.record(second)?;
        source.memset(from, 7, 4, first)?;
        target.copy_from_device(to, second, source, from, first, 4)?;
        target.copy_async(Direction::DeviceToHost, pinned, to, 4, second)?;
        end.record(second)?;
        assert!(!end.query()? && !target.query_stream(second)?);
        assert_eq!(end.seconds_since(&start)?, 0.25);
        target.synchronize_stream(second)?;
        assert!(end.query()? && target.query_stream(second)?);
        assert_eq!(*pinned.cast::<[u8; 4]>(), [7; 4]);

        for (status, kind) in [(1, ErrorKind::Device), (700, ErrorKind::DeviceLost), (716, ErrorKind::DeviceLost)] {
            failure.write(status);
            assert_eq!(source.synchronize().unwrap_err().kind(), kind);
        }
    }
    Ok(())
}

#[test]
fn a_hip_runtime_that_is_loaded_is_the_only_one() {
    let dir = TestDir::new();
    let functions = [names("", gemcut_amd::hip::Runtime::SIGNATURES), names("hiprtc", Compiler::SIGNATURES)].concat();
    // PyTorch's wheels have no version in these names.
    for (copy, folder, version) in [(1, "torch/lib", ""), (2, "rocm/lib", ".6"), (3, "other/lib", ".7")] {
        let runtime = format!("{folder}/libamdhip64.so{version}");
        mock(&dir, &runtime, &functions, 0, &[&format!("-DCOPY={copy}"), &source("hip.c")]);
        dir.write(&format!("{folder}/libhiprtc.so{version}"), dir.read(&runtime));
    }
    for (loaded, copy, rocm) in
        [(None, 2, 6), (Some("torch/lib/libamdhip64.so"), 1, 7), (Some("other/lib/libamdhip64.so.7"), 3, 7)]
    {
        let mut command = dir.command("doctor --device cpu");
        command.env("ROCM_PATH", dir.path("rocm")).envs(loaded.map(|file| ("LD_PRELOAD", dir.path(file))));
        let report = run(&mut command).ok();
        assert!(report.contains(&format!("HIP error 100{copy}")), "{report}");
        assert!(report.contains(&format!("hiprtc 9.{copy} of ROCm {rocm}")), "{report}");
    }
}
