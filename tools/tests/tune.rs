//! The tuner, and the layer that it writes.

mod common;

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use common::{ROOT, Ran, TestDir, run};
use gemcut::extend::{Args, Case, Expected, Inputs, KernelSpec, Memory, Operator, Override, Planner, Reference};
use gemcut::host::{ArgKind, Layout, Schema};
use gemcut::{DType, Device, Error, Result};
use gemcut_runtime::tuned::{self, Winner};
use serde_json::json;

const SIM_FILE: &str = "cache/tuned/sim-simulated-gpu-warp-32-4.yaml";
const EXPLAIN: &str =
    "explain select_scatter --device sim:0 --arg input=16,64 --arg src=64 --arg dim=0 --arg index=0 --json";

fn in_own_cache(dir: &TestDir, line: &str) -> Ran {
    run(dir.command(line).env("GEMCUT_CACHE_DIR", dir.path("cache")))
}

/// The value of BLOCK, its layer, and what was printed besides.
fn block(dir: &TestDir, line: &str) -> (i64, String, String) {
    let ran = in_own_cache(dir, line);
    let (warnings, explained) = (ran.err.clone(), ran.json());
    let choice = explained["choices"].as_array().unwrap().iter().find(|choice| choice["param"] == "BLOCK").unwrap();
    (choice["value"].as_i64().unwrap(), choice["layer"].as_str().unwrap().into(), warnings)
}

fn released(file: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/tests/tests/released/{file}")).unwrap()
}

#[test]
fn a_released_file_opens_whole_between_the_built_in_layers_and_the_users() {
    let dir = TestDir::new();
    dir.write(SIM_FILE, released("tuned-1.yaml"));
    assert_eq!(block(&dir, EXPLAIN), (32, "tuned".into(), String::new()));
    assert_eq!(block(&dir, "explain randn --device sim:0 --arg size=1000 --json").0, 16);
    assert_eq!(block(&dir, &EXPLAIN.replace("16,64", "99,64")).1, "default");
    assert_eq!(block(&dir, &EXPLAIN.replace("sim:0", "sim:1")).1, "default");
    dir.write("mine.yaml", "version: 1\nkernels: {select_scatter: {params: {BLOCK: 8}}}");
    assert_eq!(block(&dir, &format!("{EXPLAIN} --heuristics mine.yaml")).0, 8);
}

#[test]
fn stored_files_reach_kernels_and_inputs_that_have_been_renamed() {
    let dir = TestDir::new();
    let entry = "- {kernel: rowwise, kernel_version: 1, when: \"PACK == 4 and dtype == f32\", params: {\"BLOCK\": 64}}";
    dir.write(SIM_FILE, format!("{}{entry}\n", released("tuned-1.yaml")));
    let softmax = "explain softmax --device sim:0 --arg input=50,64 --arg dim=1 --json";
    assert_eq!(block(&dir, softmax), (64, "tuned".into(), String::new()));

    dir.write("x.npy", common::npy("'<f4'", true, "(64, 64)", &[0; 64 * 64 * 4]));
    dir.write("mine.yaml", "version: 1\nkernels: {pointwise_turned: {params: {BLOCK: 32}}}");
    let add = "explain add --device sim:0 --arg input=64,64 --arg other=x.npy --heuristics mine.yaml --json";
    assert_eq!(block(&dir, add), (32, "user".into(), String::new()));
}

#[test]
fn stale_corrupt_and_illegal_entries_are_skipped_with_one_warning() {
    let (dir, good) = (TestDir::new(), released("tuned-1.yaml"));
    let entry = good.lines().nth(4).unwrap().replace("32", "64");
    let bad = [
        entry.replace("kernel_version: 1", "kernel_version: 0"),
        entry.replace("\"ITEMS\": 4", "\"ITEMS\": 5"),
        entry.replace("select_scatter", "gone"),
        entry.replace("next_pow2(N)", "BLOCK"),
        entry[..70].to_owned(),
        "- \u{0}\u{fffd}[[[".into(),
    ];
    dir.write(SIM_FILE, format!("{good}{}\n", bad.join("\n")));
    let (value, _, warnings) = block(&dir, EXPLAIN);
    assert!(
        value == 32 && warnings.lines().count() == 1 && warnings.contains("skipping 6") && warnings.contains("stale"),
        "{warnings}"
    );

    // These two are wrong only for this call, and only for this release.
    for text in [good.replace("next_pow2(N) == 1024", "1 / (N - 1024)"), good.replace("version: 1\nd", "version: 2\nd")]
    {
        dir.write(SIM_FILE, &text);
        let (_, layer, warnings) = block(&dir, EXPLAIN);
        assert!(layer == "default" && warnings.lines().count() == 1, "{warnings}");
        in_own_cache(&dir, "conform --device sim:0 --op select_scatter --quick").ok();
    }
}

#[test]
fn released_calls_are_tuned_and_a_bad_file_of_them_is_named() {
    let dir = TestDir::new();
    dir.write("calls.json", released("calls-1.json"));
    let report = in_own_cache(&dir, "tune --device cpu --from calls.json --json").json();
    assert_eq!((report["rows"].as_array().unwrap().len(), &report["skipped"]), (5, &json!([])));
    for (text, problem) in
        [("{\"version\": 2}", "version 2"), ("[", "not a file of calls"), ("{\"version\": 1}", "calls")]
    {
        dir.write("bad.json", text);
        in_own_cache(&dir, "tune --device cpu --from bad.json").fails(1, problem);
    }
    in_own_cache(&dir, "tune sofmax --device cpu").fails(2, "softmax");
}

/// Writes a 1. Its modes are slow, wrong at once, quick, and refused.
struct Napper;

impl Operator for Napper {
    fn schema(&self) -> Schema {
        let schema = Schema::new("napper", "test", "One").arg("n", ArgKind::Int);
        let kernel = KernelSpec::new("napper", "test", &["N"]).param("MODE", &[0, 1, 2, 3]);
        schema.kernel(kernel).heuristics(
            "napper.yaml",
            "version: 1\nconsts: {STEP: 10}\nkernels: {napper: {params: {MODE: 0}, tune: {key: [N / STEP]}}}",
        )
    }

    fn infer(&self, _: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", DType::F32, &[])?])
    }

    fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
        Box::new(|_, _| Expected::exactly(1.0.into()))
    }

    fn cases(&self) -> Vec<Case> {
        Vec::new()
    }
}

fn nap(planner: &mut Planner<'_>) -> Result<()> {
    let n = planner.args.int(0) as usize;
    let [mode] = planner.choose("napper", &[("N", n)], ["MODE"])?;
    let (milliseconds, value) =
        *[(100, 1f32), (0, 2.0), (1, 1.0)].get(mode).ok_or_else(|| Error::unsupported("no such mode"))?;
    let step = move |call: &gemcut::extend::Invocation<'_>| {
        // As if the user had pressed Ctrl-C.
        if n == 999 {
            std::process::abort();
        }
        std::thread::sleep(Duration::from_millis(milliseconds));
        // SAFETY: the output is one f32.
        unsafe { call.address(Memory::Output(0)).cast::<f32>().write(value) };
        Ok(())
    };
    // SAFETY: the step writes the output.
    unsafe { planner.call(step) }
}

/// This test again, in a process of its own that finds `role` in its environment.
fn again(test: &str, dir: &TestDir, role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).current_dir(dir.path(".")).stdout(Stdio::null());
    command.env("GEMCUT_CACHE_DIR", dir.path("cache")).env("ROLE", role);
    command
}

fn saved(dir: &TestDir) -> String {
    let files = std::fs::read_dir(dir.path("cache/tuned")).unwrap().map(|file| file.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|end| end == "yaml"))
        .map(|file| std::fs::read_to_string(file).unwrap())
        .collect()
}

#[test]
fn a_wrong_candidate_never_wins_and_an_interrupted_run_keeps_what_it_found() {
    if let Ok(line) = std::env::var("ROLE") {
        gemcut::extend::register_op(Napper).unwrap();
        gemcut::extend::register_override("cpu", Override::new("napper", "naps", nap)).unwrap();
        return assert_eq!(gemcut_cli::main(line.split(' ').map(Into::into)), 0);
    }
    let (dir, test) = (TestDir::new(), "a_wrong_candidate_never_wins_and_an_interrupted_run_keeps_what_it_found");
    dir.write(
        "calls.json",
        r#"{"version": 1, "calls": [{"op": "napper", "args": [25]}, {"op": "napper", "args": [999]}]}"#,
    );
    assert!(!again(test, &dir, "gemcut tune --device cpu --from calls.json").status().unwrap().success());
    let text = saved(&dir);
    assert!(text.ends_with("when: \"(N / (10)) == 2 and dtype == f32\", params: {\"MODE\": 2}}\n"), "{text}");
    let explained =
        again(test, &dir, "gemcut explain napper --device cpu --arg n=29").stdout(Stdio::piped()).output().unwrap();
    assert!(String::from_utf8_lossy(&explained.stdout).contains("MODE = 2  tuned"));
}

/// Writes 10,000 ones, and its reference takes `n` milliseconds for each.
struct SlowToJudge;
static JUDGED: AtomicUsize = AtomicUsize::new(0);

impl Operator for SlowToJudge {
    fn schema(&self) -> Schema {
        Schema::new("slow_to_judge", "test", "Ones").arg("n", ArgKind::Int)
    }

    fn infer(&self, _: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", DType::F32, &[10_000])?])
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, _| {
            JUDGED.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(inputs.args.int(0) as u64));
            Expected::exactly(1.0.into())
        })
    }

    fn cases(&self) -> Vec<Case> {
        Vec::new()
    }
}

#[test]
fn a_slow_reference_is_asked_for_few_elements() {
    let ones = |call: &gemcut::extend::Invocation<'_>| {
        // SAFETY: the output is 10,000 f32.
        unsafe { std::slice::from_raw_parts_mut(call.address(Memory::Output(0)).cast::<f32>(), 10_000).fill(1.0) };
        Ok(())
    };
    gemcut::extend::register_op(SlowToJudge).unwrap();
    // SAFETY: the step writes the output.
    let plan = move |planner: &mut Planner<'_>| unsafe { planner.call(ones) };
    gemcut::extend::register_override("cpu", Override::new("slow_to_judge", "ones", plan)).unwrap();
    let dir = TestDir::new();
    let judged = |milliseconds: u32| {
        dir.write(
            "calls.json",
            json!({"version": 1, "calls": [{"op": "slow_to_judge", "args": [milliseconds]}]}).to_string(),
        );
        let line = ["gemcut", "tune", "--device", "cpu", "--from"].map(Into::into);
        assert_eq!(gemcut_cli::main(line.into_iter().chain([dir.path("calls.json").into()])), 0);
        JUDGED.swap(0, Ordering::Relaxed)
    };
    assert!((4..=40).contains(&judged(300)));
    assert!(judged(0) > 8);
}

#[test]
fn saving_replaces_stale_entries_and_repairs_a_header_but_leaves_a_later_format() {
    let winner =
        Winner { kernel: "randn".into(), kernel_version: 2, when: "N == 1".into(), params: vec![("BLOCK".into(), 64)] };
    let text = winner.added_to(&released("tuned-1.yaml").replace("version: 1\nd", "\0\0"), "a \"device\"\n").unwrap();
    assert!(
        text.contains("\nversion: 1\n") && text.contains("select_scatter") && text.matches("randn").count() == 1,
        "{text}"
    );
    assert!(winner.added_to("version: 2\n", "").is_err());
}

#[test]
fn eight_processes_that_write_at_once_lose_nothing() {
    if let Ok(writer) = std::env::var("ROLE") {
        for entry in 0..25 {
            let when = format!("N == {writer}{entry:02}");
            let winner = Winner { kernel: "randn".into(), kernel_version: 1, when, params: vec![("BLOCK".into(), 64)] };
            tuned::save(Device::named("sim:0").unwrap(), &[winner]).unwrap();
        }
        return;
    }
    let (dir, test) = (TestDir::new(), "eight_processes_that_write_at_once_lose_nothing");
    let writers: Vec<_> = (1..=8).map(|writer| again(test, &dir, &writer.to_string()).spawn().unwrap()).collect();
    assert!(writers.into_iter().all(|mut writer| writer.wait().unwrap().success()));
    assert_eq!(saved(&dir).matches("kernel: randn").count(), 200);
    assert_eq!(block(&dir, "explain randn --device sim:0 --arg size=824 --json"), (64, "tuned".into(), String::new()));
}
