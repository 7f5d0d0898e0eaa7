//! Chips that supply primitives, and get every other op as a composition.

mod common;

use common::{ROOT, TestDir, cc, dynamic_library};

fn on_tsingmicro(line: &str) -> common::Ran {
    let dir = TestDir::new();
    dir.write("chip.so", std::fs::read(dynamic_library("gemcut-tsingmicro")).unwrap());
    dir.gemcut(&format!("{line} --plugin chip.so --device tsingmicro:0"))
}

#[test]
#[ignore = "slow"]
fn every_case_but_those_in_f64_passes_on_tsingmicro() {
    let report = on_tsingmicro("conform --json --timeout 300").json();
    let cases = || report["cases"].as_array().unwrap().iter().filter(|case| case["op"] != "driver");
    for case in cases().filter(|case| case["verdict"] != "pass") {
        assert!(case.to_string().contains("does not claim f64"), "{case}");
    }
    for op in gemcut::host::ops() {
        assert!(cases().any(|case| case["op"] == op.name() && case["verdict"] == "pass"), "{}", op.name());
    }
}

#[test]
fn tsingmicro_supplies_the_primitives_alone() {
    let ops = on_tsingmicro("ops --json").json();
    for op in ops.as_array().unwrap() {
        let expected = if op["primitive"] == true { "tsingmicro native" } else { "composition" };
        assert_eq!(op["implementations"], serde_json::json!([expected]), "{}", op["name"]);
    }
    assert_eq!(ops.as_array().unwrap().iter().filter(|op| op["primitive"] == true).count(), 17);
    let choice = on_tsingmicro("explain randn --arg size=65536 --json").json()["choices"][0].take();
    assert_eq!((&choice["kernel"], &choice["value"]), (&"tsingmicro_randn".into(), &4096.into()));
    on_tsingmicro("explain neg --arg input=3 --source").fails(2, "the call launches no kernel");
}

#[test]
fn large_calls_take_little_scratch_memory() {
    let rows = "--arg input=8192,4096";
    for (call, most_mib) in [
        (format!("var {rows} --arg dim=1"), 20),
        (format!("mean {rows}"), 129),
        (format!("argmax {rows} --arg dim=1"), 40),
        (format!("log_softmax {rows} --arg dim=0 --dtype bf16"), 20),
        (format!("layer_norm {rows} --arg normalized_shape=4096"), 20),
        (format!("topk {rows} --arg k=5"), 50),
        ("batch_norm --arg input=32,64,112,112 --arg training=true".into(), 60),
        ("cdist --arg x1=1024,1,1,256 --arg x2=1,1024,1,256".into(), 20),
        ("knn --arg queries=4096,64 --arg points=500000,64 --arg k=10".into(), 256),
    ] {
        let workspace = on_tsingmicro(&format!("explain {call} --json")).json()["workspace"].as_u64().unwrap();
        assert!(workspace <= most_mib << 20, "{call}: {workspace}");
    }
}

#[test]
#[ignore = "slow"]
fn compositions_conform_in_small_slices() {
    let dir = TestDir::new();
    dir.write("small.yaml", "version: 1\nkernels: {slices: {params: {ELEMENTS: 64}}}");
    let families = "--family reduction --family rowwise --family channel_norm --op topk --op cdist --op cdist_backward";
    on_tsingmicro(&format!("conform {families} --timeout 300 --heuristics {}", dir.path("small.yaml").display())).ok();
}

/// An example in C. `plugin.c` has only `cdist`.
fn example(file: &str, disabled: &str) -> impl Fn(&str) -> common::Ran {
    let dir = TestDir::new();
    let source = std::fs::read_to_string(format!("{ROOT}/examples/c-plugin/{file}")).unwrap();
    let source = source.replace(".driver = &driver", ".driver = &driver, .disabled_ops = disabled");
    dir.write("plain.c", format!("static const char* const disabled[] = {{{disabled}}};\n{source}"));
    cc(&dir, "plain.so", &[&format!("-I{ROOT}/core/abi/include"), "plain.c"]);
    move |line| dir.gemcut(&format!("{line} --plugin plain.so"))
}

#[test]
fn ops_and_doctor_say_which_primitives_are_missing() {
    let gemcut = example("plugin.c", "0");
    let ops = gemcut("ops --device plain:0 --json").json();
    let missing = || ops.as_array().unwrap().iter().map(|op| op["missing"].as_array().unwrap());
    let all = missing().filter(|missing| missing.contains(&"evaluate".into())).count();
    let alone = missing().filter(|&missing| *missing == ["evaluate"]).count();
    assert!(alone > 100 && all > alone);
    let line = format!(
        "plain:0 lacks the primitive evaluate: it is needed by {all} of the ops, and it alone would unlock {alone}"
    );
    for text in [gemcut("ops --device plain:0").ok(), gemcut("doctor").ok()] {
        assert!(text.contains(&line) && text.matches("lacks the primitive").count() == 17, "{text}");
        assert!(text.contains("plain:0 does not claim bool, which compositions use"), "{text}");
    }
    gemcut("explain neg --arg input=3 --device plain:0").fails(1, "its composition needs evaluate");
}

#[test]
fn a_backend_turns_off_an_op() {
    let gemcut = example("plugin.c", "\"cdist\", 0");
    gemcut("explain cdist --arg x1=2,3 --arg x2=2,3 --device plain:0").fails(1, "its backend has turned it off");
    assert!(gemcut("ops --device plain:0").ok().contains("plain:0 has turned off cdist"));
    example("plugin.c", "\"cdsit\", 0")("devices").fails(1, "\"cdsit\"");

    let gemcut = example("compiler.c", "\"cdist\", 0");
    gemcut("explain knn --arg queries=2,3 --arg points=2,3 --arg k=1 --device turns:0").fails(1, "cdist is turned off");
    assert!(gemcut("conform --quick --op knn --op arange --device turns:0").ok().contains(" 0 failed"));
}
