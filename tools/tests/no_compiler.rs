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
        assert!(case.to_string().contains("it has no f64"), "{case}");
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

/// The example in C, which has only `cdist`.
fn plain(disabled: &str) -> impl Fn(&str) -> common::Ran {
    let dir = TestDir::new();
    let source = std::fs::read_to_string(format!("{ROOT}/examples/c-plugin/plugin.c")).unwrap();
    let source = source.replace(".overrides = overrides", ".overrides = overrides, .disabled_ops = disabled");
    dir.write("plain.c", format!("static const char* const disabled[] = {{{disabled}}};\n{source}"));
    cc(&dir, "plain.so", &[&format!("-I{ROOT}/core/abi/include"), "plain.c"]);
    move |line| dir.gemcut(&format!("{line} --plugin plain.so"))
}

#[test]
fn ops_and_doctor_say_which_primitives_are_missing() {
    let gemcut = plain("0");
    let ops = gemcut("ops --device plain:0 --json").json();
    let missing = || ops.as_array().unwrap().iter().map(|op| op["missing"].as_array().unwrap());
    let all = missing().filter(|missing| missing.contains(&"evaluate".into())).count();
    let alone = missing().filter(|&missing| *missing == ["evaluate"]).count();
    assert!(alone > 100 && all > alone);
    let line = format!("plain:0 lacks the primitive evaluate: {all} ops need it, and it alone would unlock {alone}");
    for text in [gemcut("ops --device plain:0").ok(), gemcut("doctor").ok()] {
        assert!(text.contains(&line) && text.matches("lacks the primitive").count() == 17, "{text}");
    }
    gemcut("explain neg --arg input=3 --device plain:0").fails(1, "its composition needs evaluate");
}

#[test]
fn a_backend_turns_off_an_op() {
    let gemcut = plain("\"cdist\", 0");
    gemcut("explain cdist --arg x1=2,3 --arg x2=2,3 --device plain:0").fails(1, "its backend has turned it off");
    assert!(gemcut("ops --device plain:0").ok().contains("plain:0 has turned off cdist"));
    plain("\"cdsit\", 0")("devices").fails(1, "\"cdsit\"");
}
