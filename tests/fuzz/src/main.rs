//! libFuzzer's entry, for the target that `TARGET` names.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("TARGET").as_deref() {
    Ok("heuristics") => gemcut_fuzz::heuristics,
    Ok("expressions") => gemcut_fuzz::expressions,
    Ok("arguments") => gemcut_fuzz::arguments,
    Ok("descriptors") => gemcut_fuzz::descriptors,
    other => panic!("there is no target {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
