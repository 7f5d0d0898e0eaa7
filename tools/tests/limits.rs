//! Input past a stated limit is refused under caps on time and memory, and large input within them costs what it must.

mod common;

use std::process::Command;

use common::{ROOT, Ran, TestDir, little, npy, run};

/// What the command may use beyond its tensors.
const SPARE_MEGABYTES: usize = 64;

/// The time is the processor's, which other work on the machine does not inflate.
fn capped(dir: &TestDir, seconds: usize, megabytes: usize, line: &str) -> Ran {
    let script = format!("ulimit -t {seconds} -d {} && exec \"$0\" {line}", (megabytes + SPARE_MEGABYTES) << 10);
    let mut command = Command::new("bash");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_gemcut")]).current_dir(dir.path(""));
    run(command.env("GEMCUT_DEVICE", "cpu").env("RAYON_NUM_THREADS", "2").env("GEMCUT_CACHE_DIR", dir.path("cache")))
}

/// `start`, and then zeros that take no room on disk.
fn sparse(dir: &TestDir, name: &str, start: &[u8], bytes: u64) {
    dir.write(name, start);
    std::fs::File::options().write(true).open(dir.path(name)).unwrap().set_len(start.len() as u64 + bytes).unwrap();
}

#[test]
fn heuristics_past_a_limit() {
    let dir = TestDir::new();
    let rule = |text: String| format!("version: 1\nkernels: {{randn: {{params: {{BLOCK: {text}}}}}}}");
    let aliases = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let consts: String = (0..40_000).map(|number| format!("  C{number}: 1\n")).collect();
    for (text, problem) in [
        ("[".repeat(1 << 20), "limit"),
        ("- ".repeat(1 << 19), "nest"),
        (format!("a0: &a0 [1]\n{}", aliases.collect::<String>()), "limit"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 19), "*a, ".repeat(250)), "limit"),
        (format!("a: [{}]", "1,".repeat(500_000)), "limit"),
        (format!("version: 1\nconsts:\n{consts}"), "256"),
        (rule("(".repeat(1_000_000)), "256 tokens"),
        (rule("(".repeat(200)), "nest at most 32"),
    ] {
        dir.write("past.yaml", text);
        capped(&dir, 1, 0, "ops --heuristics past.yaml").fails(1, problem);
    }
    capped(&dir, 1, 0, "ops --heuristics /dev/zero").fails(1, "at most 1048576 bytes");
}

#[test]
fn files_and_shapes_past_a_limit() {
    let dir = TestDir::new();
    sparse(&dir, "calls.json", b"", 8 << 30);
    sparse(&dir, "header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", 8 << 30);
    sparse(&dir, "header.safetensors", &100_000_001u64.to_le_bytes(), 8 << 30);
    sparse(&dir, "vast.npy", &npy("'<f4'", false, "(2147483648,)", &[]), 8 << 30);
    dir.write("deep.npy", npy("'<f4'", false, &format!("({})", "1,".repeat(4000)), &[0; 4]));
    for (line, problem) in [
        ("tune --from calls.json", "at most 16777216 bytes"),
        ("run neg header.npy", "past the limit of 10000"),
        ("run neg header.safetensors", "past the limit of 100000000"),
        ("run neg vast.npy", "out of memory"),
        ("run neg deep.npy", "at most 64 dimensions"),
        (&format!("run randn --arg size={}", "1,".repeat(50_000)), "at most 64 dimensions"),
        ("run randn --arg size=4294967296,4294967296", "the limit of 2^56 bytes"),
        ("run randn --arg size=1000000,1000000", "out of memory"),
    ] {
        capped(&dir, 1, 0, line).fails(1, problem);
    }

    let tuned = gemcut_runtime::tuned::path(gemcut::Device::cpu().unwrap()).unwrap();
    sparse(&dir, &format!("cache/tuned/{}", tuned.file_name().unwrap().display()), b"", 8 << 30);
    let ran = capped(&dir, 1, 0, "run randn --arg size=3");
    assert!(ran.err.contains("at most 1048576 bytes") && ran.status == 0, "{}", ran.err);
}

#[test]
fn ten_times_the_usual_size_needs_only_its_tensors() {
    let (dir, digits) = (TestDir::new(), format!("{ROOT}/data/digits.npy"));
    let rows = 17_970;
    let values: Vec<_> = (0..rows * 64).map(|at| (at * 2_654_435_761usize % 1021) as f32).collect();
    dir.write("many.npy", npy("'<f4'", false, &format!("({rows}, 64)"), &little(&values)));

    let megabytes = (rows * 1797 * 4) >> 20;
    let report = capped(&dir, 60, megabytes, &format!("run cdist many.npy {digits} --dtype f32 --out all.npy")).ok();
    assert!(
        report.contains("f32[17970, 1797]") && dir.path("all.npy").metadata().unwrap().len() >> 20 == megabytes as u64
    );
    // All of the distances would take 1.2 GiB.
    let report = capped(&dir, 60, 0, "run knn many.npy many.npy --arg k=1 --json").json();
    assert_eq!(report["outputs"][0]["max"], 0.0);

    let rules: String = (0..10_000).map(|size| format!("        - {{when: N == {size}, then: 64}}\n")).collect();
    dir.write("long.yaml", format!("version: 1\nkernels:\n  randn:\n    params:\n      BLOCK:\n{rules}"));
    let explained = capped(&dir, 2, 0, "explain randn --arg size=9999 --device sim:0 --heuristics long.yaml").ok();
    assert!(explained.contains("long.yaml:10005"), "{explained}");
}
