//! Plugins that work, and plugins that do not.

mod common;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use common::{ROOT, TestDir, cc, dynamic_library, frozen, npy, run};
use gemcut_conformance::catalog::Test;
use gemcut_conformance::stage::Stage;
use serde_json::json;

fn dir_with(packages: &[&str]) -> TestDir {
    let dir = TestDir::new();
    for package in packages {
        dir.write(&format!("{package}.so"), std::fs::read(dynamic_library(&format!("gemcut-{package}"))).unwrap());
    }
    dir
}

/// The ops and dtypes of the cases that passed, in a run that did.
fn conform(dir: &TestDir, name: &str, overridden: &str) -> std::collections::BTreeSet<String> {
    // Every case of the op that it overrides, and a few of each other op.
    let cases = ["--quick", &format!("--op {overridden}")].map(|which| {
        dir.gemcut(&format!("conform --plugin {name}.so --device {name}:0 --json --timeout 300 {which}")).json()["cases"].take()
    });
    let passed = cases.iter().flat_map(|cases| cases.as_array().unwrap()).filter(|case| case["verdict"] == "pass");
    passed
        .filter(|case| case["op"] != "driver")
        .flat_map(|case| ["op", "dtype"].map(|key| case[key].as_str().unwrap().to_owned()))
        .collect()
}

#[test]
#[ignore = "slow"]
fn kunlunxin_conforms_and_declines_to_the_portable_kernel() {
    let dir = dir_with(&["kunlunxin"]);
    let passed = conform(&dir, "kunlunxin", "select_scatter");
    // The ops on lists share a kernel, and the sample has a few of them.
    let ops = gemcut::host::ops().into_iter().map(|op| op.name()).filter(|name| !name.starts_with("foreach_"));
    assert!(ops.chain(["foreach_addcmul", "i64"]).all(|name| passed.contains(name)) && !passed.contains("f64"));

    let on_it = |line: &str| dir.gemcut(&format!("{line} --plugin kunlunxin.so --device kunlunxin:0"));
    let explained =
        on_it("explain select_scatter --arg input=50,100 --arg src=100 --arg dim=0 --arg index=1 --json").json();
    assert_eq!(
        json!([explained["implementation"], explained["launches"][0]["blocks"], explained["launches"][0]["threads"]]),
        json!(["kunlunxin masked pass", 10, 512])
    );
    on_it("run randn --arg size=3 --dtype f16 --out src.npy").ok();
    let text = on_it("explain select_scatter src.npy --arg input=2,3 --arg dim=0 --arg index=1").ok();
    assert!(
        text.contains("implementation: portable\n  after kunlunxin masked pass declined: `src` needs converting"),
        "{text}"
    );
    on_it("run randn --arg size=3 --dtype f64").fails(1, "unsupported on kunlunxin:0 (it has no f64); cpu, ");
    assert!(on_it("devices").ok().contains("default, simulated, no f64, emulated i64"));
}

#[test]
fn kunlunxin_has_every_optional_part_of_a_driver_and_tsingmicro_none() {
    let dir = dir_with(&["kunlunxin", "tsingmicro"]);
    let not_run = |name: &str| {
        let text =
            dir.gemcut(&format!("conform --plugin {name}.so --device {name}:0 --family driver --timeout 300")).ok();
        let lines = text.lines().filter_map(|line| line.strip_prefix("  driver/")?.split_once(" did not run: "));
        lines.map(|(check, _)| check.to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(not_run("kunlunxin"), "max_allocation");
    assert_eq!(
        not_run("tsingmicro"),
        "copy_peer fragment_layout free_memory graph launch query_event query_stream synchronize synchronize_event \
         tile_copies tile_products wait_event"
    );
}

#[test]
fn every_case_fits_kunlunxins_few_bytes_of_parameters() {
    // SAFETY: the plugin is this workspace's own.
    let name = unsafe { gemcut::load_plugin(dynamic_library("gemcut-kunlunxin")) }.unwrap();
    let device = gemcut::Device::named(name).unwrap();
    assert_eq!(device.info().max_param_bytes, 1024);
    for test in gemcut::host::ops().into_iter().flat_map(Test::all) {
        let planned = Stage::new(&test, device).and_then(|stage| stage.explain(&[]));
        let reasons = planned.map_or_else(|error| error.to_string(), |found| format!("{:?}", found.declined));
        assert!(!reasons.contains("; the device has"), "{}: {reasons}", test.id());
    }
}

#[test]
fn the_c_example_with_a_compiler_conforms_with_a_warp_of_one() {
    let dir = TestDir::new();
    cc(&dir, "turns.so", &[&format!("-I{ROOT}/core/abi/include"), &format!("{ROOT}/examples/c-plugin/compiler.c")]);
    let on_it = |line: &str| dir.gemcut(&format!("{line} --plugin turns.so --device turns:0"));
    let cases = on_it("conform --quick --op softmax --op cumsum --op mm --op topk --json").json()["cases"].take();
    let passed = cases.as_array().unwrap().iter().filter(|case| case["verdict"] == "pass");
    let passed: std::collections::BTreeSet<_> = passed.map(|case| case["op"].as_str().unwrap()).collect();
    assert_eq!(Vec::from_iter(passed), ["cumsum", "mm", "softmax", "topk"]);

    // The printed source is whole.
    dir.write("kernel.cpp", on_it("explain softmax --arg input=3,500 --arg dim=1 --source").ok());
    run(Command::new("c++").args(["-std=c++17", "-w", "-fsyntax-only"]).arg(dir.path("kernel.cpp"))).ok();
    on_it("explain neg --arg input=3 --source=sort").fails(2, "the call launches only pointwise");
}

#[test]
fn the_plain_c_example_and_the_frozen_1_0_plugin_conform() {
    let dir = TestDir::new();
    cc(&dir, "plain.so", &[&format!("-I{ROOT}/core/abi/include"), &format!("{ROOT}/examples/c-plugin/plugin.c")]);
    assert_eq!(Vec::from_iter(conform(&dir, "plain", "cdist")), ["cdist", "f32"]);
    frozen(&dir, "frozen.so", "");
    assert_eq!(Vec::from_iter(conform(&dir, "frozen", "select_scatter")), ["f32", "select_scatter"]);
    dir.gemcut("bench --plugin plain.so --device plain:0").ok();
}

#[test]
fn a_plugin_from_a_later_minor_version_loads() {
    let dir = TestDir::new();
    let longer = "static struct { GemcutPlugin known; char more[64]; } later; later.known = plugin; later.known.size = sizeof later; \
                  later.known.abi_minor = 77; memset(later.more, 0xff, 64); return &later.known";
    let example = std::fs::read_to_string(format!("{ROOT}/examples/c-plugin/plugin.c")).unwrap();
    dir.write("later.c", example.replace("return &plugin", longer));
    cc(&dir, "later.so", &[&format!("-I{ROOT}/core/abi/include"), "later.c"]);
    assert!(dir.gemcut("devices --plugin later.so").ok().contains("plain:0"));
    let asks = "const char *const *op = host->ops; while (strcmp(*op, \"cdist\")) op++; \
                plugin.name = host->abi_major == 1 && host->kernels[0] ? strdup(*op) : NULL";
    frozen(&dir, "asks.so", asks);
    assert!(dir.gemcut("devices --plugin asks.so").ok().contains("cdist:0"));
}

#[test]
fn a_bad_file_is_an_error_when_named_and_a_warning_when_found() {
    let dir = dir_with(&["kunlunxin"]);
    dir.write("found/a_good.so", dir.read("kunlunxin.so"));
    dir.write("found/text.so", "not a library, but long enough to be one");
    dir.write("found/truncated.so", &dir.read("kunlunxin.so")[..100_000]);
    dir.write("other.c", "int other(void) { return 0; }");
    cc(&dir, "found/no_entry.so", &["other.c"]);
    cc(&dir, "libgone.so", &["other.c"]);
    cc(&dir, "found/needy.so", &["other.c", "-Wl,--no-as-needed", "-L.", "-lgone"]);
    frozen(&dir, "found/open.so", "");
    std::fs::set_permissions(dir.path("found/open.so"), PermissionsExt::from_mode(0o666)).unwrap();

    let mut problems = vec![
        ("text", "it is not a whole dynamic library"),
        ("truncated", "it is not a whole dynamic library"),
        ("no_entry", "it is not a Gemcut plugin: it has no symbol `gemcut_plugin`"),
        ("needy", "libgone.so: cannot open shared object file"),
        ("open", "anyone can write to it"),
    ];
    for (name, tamper, problem) in [
        ("major", "plugin.abi_major = 2", "it was built for plugin ABI 2.0, but this Gemcut has 1."),
        ("prelude", "plugin.prelude_version = 99", "it needs prelude 99"),
        ("short", "plugin.size = 16", "its GemcutPlugin is too short"),
        ("short_driver", "driver.size = 24", "its GemcutDriver is too short"),
        ("no_driver", "plugin.driver = NULL", "its GemcutDriver is null"),
        ("null_slot", "driver.copy = NULL", "its driver's `copy` slot is null"),
        ("half_a_compiler", "driver.launch = (void *)copy", "its driver's `compiler` slot is null"),
        ("null_plan", "scatter.plan = NULL", "the `plan` slot of its override of \"select_scatter\" is null"),
        ("twin", "plugin.name = \"kunlunxin\"", "the backend name \"kunlunxin\" is already registered"),
        ("markup", "plugin.name = \"<b>\"", "the backend name \"<b>\" must start with a lower-case letter"),
        ("yaml", "heuristics.yaml = \"version: 1\\nkernals:\"", "frozen.yaml:2:1: unknown key \"kernals\""),
        ("unknown_op", "scatter.target = \"select_scater\"", "an override names \"select_scater\", which is no op"),
        (
            "refuses",
            "return (void)GEMCUT_FAIL(error, 1, \"no licence\"), NULL",
            "its entry function failed: no licence",
        ),
    ] {
        frozen(&dir, &format!("found/{name}.so"), tamper);
        problems.push((name, problem));
    }

    let searching = |line: &str| run(dir.command(line).env("GEMCUT_PLUGIN_PATH", "found"));
    let (doctor, drawn) = (searching("doctor").ok(), searching("run randn --arg size=3 --device kunlunxin:0"));
    assert_eq!(drawn.status, 0);
    for (name, problem) in problems {
        let message = format!("{name}.so: {problem}");
        assert!(doctor.contains(&message) && drawn.err.contains(&message), "{message} is not in {doctor}");
        dir.gemcut(&format!("devices --plugin kunlunxin.so --plugin found/{name}.so")).fails(1, &message);
    }
    run(dir.command("devices").env("GEMCUT_PLUGIN_PATH", "found/text.so")).fails(1, "text.so: it is not a whole");
    dir.gemcut("devices --plugin missing.so").fails(1, "missing.so: No such file");
}

#[test]
fn plugins_are_found_where_the_manual_says_and_nowhere_else() {
    let dir = TestDir::new();
    frozen(&dir, "here.so", "");
    frozen(&dir, "plugins/there.so", "");
    let finds = |command: &mut Command| run(command).ok().contains("frozen:0");
    assert!(!finds(dir.command("devices").env("GEMCUT_PLUGIN_PATH", ":")));
    assert!(finds(dir.command("devices --plugin here.so").env("GEMCUT_PLUGIN_PATH", "./here.so")));
    run(Command::new("cp").arg(env!("CARGO_BIN_EXE_gemcut")).arg(dir.path("gemcut"))).ok();
    assert!(finds(Command::new(dir.path("gemcut")).arg("devices")));
    std::fs::set_permissions(dir.path("plugins"), PermissionsExt::from_mode(0o777)).unwrap();
    assert!(!finds(Command::new(dir.path("gemcut")).arg("devices")));
}

#[test]
fn a_plugin_that_dies_while_loading_is_named_and_harms_no_other_device() {
    let dir = TestDir::new();
    dir.write("dies.c", "#include <signal.h>\n__attribute__((constructor)) static void die(void) { raise(SIGILL); }");
    cc(&dir, "found/dies.so", &["dies.c"]);
    frozen(&dir, "found/exits.so", "exit(0)");
    frozen(&dir, "found/good.so", "");
    let searching = |path: &str, line: &str| run(dir.command(line).env("GEMCUT_PLUGIN_PATH", path));
    for path in ["found", "found/dies.so"] {
        let ran = searching(path, "run randn --arg size=3 --device cpu");
        assert_eq!((ran.status, &*ran.err), (0, ""));
        assert!(
            searching(path, "doctor --device cpu").ok().contains("dies.so: it died while loading (signal: 4 (SIGILL)")
        );
    }
    let ran = searching("found", "devices");
    assert!(ran.err.contains("exits.so: it died while loading (exit status: 0)"), "{}", ran.err);
    assert!(ran.ok().contains("frozen:0"));
    dir.gemcut("devices --plugin found/dies.so").fails(1, "dies.so: it died while loading");

    let beside = std::path::Path::new(env!("CARGO_BIN_EXE_gemcut")).canonicalize().unwrap().with_file_name("plugins");
    let places = format!("plugins were looked for in GEMCUT_PLUGIN_PATH (found) and {}", beside.display());
    searching("found", "ops --device acme").fails(2, &places);
}

#[test]
fn a_users_heuristics_reach_a_plugin_that_is_yet_to_load() {
    let dir = TestDir::new();
    dir.write("found/kunlunxin.so", std::fs::read(dynamic_library("gemcut-kunlunxin")).unwrap());
    let gemcut =
        |line: &str| run(dir.command(line).env("GEMCUT_PLUGIN_PATH", "found").env("GEMCUT_HEURISTICS", "my.yaml"));
    for rules in [
        "kernels: {kunlunxin_select_scatter: {params: {BLOCK: 1024}}}",
        "families: {copy: {params: {BLOCK: 1024}}}",
        "backend: kunlunxin\nfamilies: {copy: {params: {BLOCK: 1024}}}",
    ] {
        dir.write("my.yaml", format!("version: 1\n{rules}"));
        let ran = gemcut("run randn --arg size=3 --device cpu");
        assert_eq!((ran.status, &*ran.err), (0, ""), "{rules}");
        let line = "explain select_scatter --arg input=50,100 --arg src=100 --arg dim=0 --arg index=1";
        let choice =
            gemcut(&format!("{line} --device kunlunxin --heuristics my.yaml --json")).json()["choices"][0].take();
        assert_eq!(json!([choice["kernel"], choice["layer"]]), json!(["kunlunxin_select_scatter", "user"]), "{rules}");
    }
}

#[test]
fn a_plugins_planner_calls_the_hosts_ops() {
    let dir = dir_with(&["faulty-plugin"]);
    dir.write("x.npy", npy("'<f4'", false, "(3, 2)", &common::little(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])));
    let on_it = |line: &str| dir.gemcut(&format!("{line} --plugin faulty-plugin.so --device faulty:0")).ok();
    on_it("run square x.npy --out y.npy");
    assert!(dir.read("y.npy").ends_with(&common::little(&[1.0, 4.0, 9.0, 16.0, 25.0, 36.0])));
    let text = on_it("explain square x.npy");
    assert!(text.contains("implementation: by rows\ncall: mul, 3 times\n    implementation: portable"), "{text}");
}

#[test]
fn a_panic_in_any_slot_or_a_lost_device_is_an_error_that_names_the_file() {
    let dir = dir_with(&["faulty-plugin"]);
    let with = |fault: &str, line: &str| {
        let mut command = dir.command(line);
        command
            .args(["--plugin", "faulty-plugin.so"])
            .env("FAULT", fault)
            .env("GEMCUT_CACHE_DIR", fault)
            .env("GEMCUT_LOG", "info");
        run(&mut command)
    };
    dir.write("x.npy", npy("'<f4'", false, "(1,)", &[0; 4]));
    let draw = "run randn --arg size=3 --device faulty:0";
    with("entry", draw).fails(1, "faulty-plugin.so: its entry function failed: it panicked: planted in entry");
    with("lost", draw).fails(1, "faulty-plugin.so: the device was lost");
    for (slots, line, status) in [
        (&["devices"][..], draw, 2),
        (&["copy"], "run neg x.npy --device faulty:0", 1),
        (&["alloc", "synchronize", "compiler", "compile", "load", "launch", "plan", "run"], draw, 1),
        (&["record", "elapsed"], "bench randn --device faulty:0", 1),
        (&["free"], draw, 0),
    ] {
        for slot in slots {
            with(slot, line).fails(status, &format!("faulty-plugin.so: it panicked: planted in {slot}"));
            with(slot, "run randn --arg size=3").ok();
        }
    }
    with("release", draw).fails(0, "planted in release");
}

#[test]
fn new_backend_refuses_a_bad_name_or_a_folder_in_use() {
    let dir = TestDir::new();
    dir.write("busy/notes.txt", "mine");
    for (line, status, text) in [
        ("Acme", 2, "must start with a lower-case letter"),
        ("a\"b", 2, "must start with a lower-case letter"),
        ("cpu", 2, "already registered"),
        ("plugin", 2, "one of Gemcut's own"),
        ("acme --dir busy", 1, "is not an empty folder"),
        ("acme --dir busy/notes.txt", 1, "is not an empty folder"),
        ("acme --source nowhere", 2, "Gemcut's source is not at nowhere"),
    ] {
        dir.gemcut(&format!("new-backend {line}")).fails(status, text);
    }
    assert_eq!((dir.path("").read_dir().unwrap().count(), dir.read("busy/notes.txt")), (1, b"mine".to_vec()));

    dir.gemcut("new-backend acme").ok();
    let lines =
        run(Command::new("sh").args(["-c", "find gemcut-acme -type f | xargs cat | wc -l"]).current_dir(dir.path("")))
            .ok();
    assert!((100..300).contains(&lines.trim().parse::<u32>().unwrap()), "{lines}");
}
