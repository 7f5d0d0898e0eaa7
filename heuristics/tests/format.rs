//! The file format as its users see it.

use gemcut_heuristics::{Catalog, Error, KernelSpec, Layer, ServeSpec, Situation, choose};
use proptest::prelude::*;

fn kernel() -> KernelSpec {
    KernelSpec::new("cdist", "distance", &["M", "N", "K"])
        .param("TILE", &[32, 64, 128])
        .param("ANY", &(-20..=20).collect::<Vec<_>>())
}

const FORMER: &[(&str, Option<&str>)] =
    &[("pairs", Some("cdist")), ("SIDE", Some("TILE")), ("ROWS", Some("M")), ("gone", None), ("GONE", None)];

fn load(text: &str) -> Result<Layer, Error> {
    let catalog = Catalog {
        kernels: &[&kernel()],
        served: &[
            ServeSpec { op: "cdist", family: "distance", inputs: vec!["K"] },
            ServeSpec { op: "knn", family: "distance", inputs: vec![] },
        ],
        facts: &["device.units", "dtype"],
        symbols: &[("f32", 1)],
        former_names: FORMER,
    };
    Layer::parse("my.yaml", text, catalog)
}

fn params(rules: &str) -> String {
    format!("version: 1\nkernels:\n  cdist:\n    params:\n      {rules}\n")
}

fn values(files: &[&str], inputs: [i64; 3]) -> Result<Vec<i64>, Error> {
    let mut layers = vec![load(&params("TILE: 32\n      ANY: 0"))?];
    for file in files {
        layers.push(load(file)?);
    }
    let situation = Situation { inputs: &inputs, facts: &[132, 1], forced: &[] };
    Ok(choose(&kernel(), &layers.iter().collect::<Vec<_>>(), situation)?.iter().map(|chosen| chosen.value).collect())
}

fn mistake(text: &str) -> String {
    values(&[text], [7, 2, 0]).unwrap_err().to_string()
}

const VERSION_1: &str = "version: 1
consts:
  SHORT: 2 * 4
kernels:
  cdist:
    params:
      TILE:
        - when: K <= SHORT
          then: 64
        - first_of: [128, 64, 32]
          where: cdiv(M, TILE) * cdiv(N, TILE) >= device.units or TILE == 32
      ANY: TILE / 32
    tune:
      key: [next_pow2(M), next_pow2(N), next_pow2(K), dtype]
      space: {TILE: [32, 64, 128]}
";

#[test]
fn the_first_rule_that_yields_wins() {
    for text in [VERSION_1.to_owned(), format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))] {
        assert_eq!(values(&[&text], [4096, 4096, 3]).unwrap(), [64, 2]);
        assert_eq!(values(&[&text], [4096, 4096, 99]).unwrap(), [128, 4]);
        assert_eq!(values(&[&text], [1024, 1024, 99]).unwrap(), [64, 2]);
        assert_eq!(values(&[&text], [5, 5, 99]).unwrap(), [32, 1]);
    }
}

#[test]
fn later_layers_win_one_parameter_at_a_time_and_kernels_beat_families() {
    let user = params("TILE: [{when: M == 1, then: 128}]");
    assert_eq!(values(&[VERSION_1, &user], [1, 1, 1]).unwrap(), [128, 4]);
    assert_eq!(values(&[VERSION_1, &user], [2, 1, 1]).unwrap(), [64, 2]);
    let both = format!("{user}families:\n  distance:\n    params:\n      TILE: 64\n");
    assert_eq!(values(&[&both], [1, 1, 1]).unwrap()[0], 128);
    assert_eq!(values(&[&both], [2, 1, 1]).unwrap()[0], 64);
}

#[test]
fn a_family_rule_still_loads_when_the_family_gains_a_kernel_that_it_does_not_fit() {
    let no_input = KernelSpec::new("no_input", "distance", &[]).param("TILE", &[32, 8]);
    let other_values = KernelSpec::new("other_values", "distance", &["M"]).param("TILE", &[32, 8]);
    let catalog = Catalog {
        kernels: &[&no_input, &kernel(), &other_values],
        served: &[],
        facts: &[],
        symbols: &[],
        former_names: &[],
    };
    let layer = |rule| {
        Layer::parse("old.yaml", &format!("version: 1\nfamilies: {{distance: {{params: {{TILE: {rule}}}}}}}"), catalog)
    };
    let layers = [&layer("32").unwrap(), &layer("M").unwrap()];
    let tile =
        |kernel| choose(kernel, &layers, Situation { inputs: &[64, 1, 1], facts: &[], forced: &[] }).unwrap()[0].value;
    assert_eq!([tile(&no_input), tile(&other_values)], [32, 32]);
    assert!(layer("48").is_err());
}

#[test]
fn expressions_follow_python() {
    for (text, expected) in [
        ("1 + 2 * 3 - 4", 3),
        ("-M / N", -4),
        ("-M % N", 1),
        ("cdiv(M, N)", 4),
        ("next_pow2(M) + prev_pow2(M) + next_pow2(K)", 13),
        ("min(M, 5, 9) + max(N, 3) + clamp(M, 1, 4)", 12),
        ("1 if K else 2 if not N == 2 else 3", 3),
        ("K != 0 and M / K > 1 or dtype == f32", 1),
    ] {
        assert_eq!(values(&[&params(&format!("ANY: {text}"))], [7, 2, 0]).unwrap()[1], expected, "{text}");
    }
}

#[test]
fn mistakes_give_the_place_and_the_legal_values() {
    for (rules, expected) in [
        ("TILE: 48", "my.yaml:5:13: TILE of cdist cannot be 48; the legal values are [32, 64, 128]"),
        ("TILE: M", "my.yaml:5:13: with M=7, N=2, K=0: TILE of cdist cannot be 7; the legal values are [32, 64, 128]"),
        ("TILES: 32", "my.yaml:5:7: unknown parameter \"TILES\" (did you mean \"TILE\"?); expected one of: ANY, TILE"),
        ("ANY: 1 + device.unit", "my.yaml:5:16: unknown name \"device.unit\" (did you mean \"device.units\"?)"),
        ("ANY: '1 + Q'", "my.yaml:5:17: unknown name \"Q\""),
        ("ANY: M / K", "my.yaml:5:12: division by zero"),
        ("ANY: 9223372036854775807 + M", "my.yaml:5:12: the arithmetic overflows"),
        ("ANY: 1.5", "my.yaml:5:12: 1.5 is not a 64-bit integer"),
        ("ANY: 1 < M < 9", "my.yaml:5:18: comparisons do not chain"),
        ("ANY: ANY + 1", "my.yaml:5:12: this rule depends on its own value"),
        ("ANY: {when: M}", "my.yaml:5:12: a rule is a value"),
        ("ANY: 1\n      ANY: 2", "my.yaml:6:7: duplicate"),
    ] {
        let message = mistake(&params(rules));
        assert!(message.starts_with(expected), "{rules}: {message}");
    }
    assert!(mistake("").contains("needs the line `version: 1`"));
    assert!(mistake("novel: 1\nversion: 2").starts_with("my.yaml:2:10: format version \"2\" is unknown"));
    assert!(mistake("version: 1\nkernels:\n  cdsit: {}").contains("did you mean \"cdist\""));
}

#[test]
fn a_cycle_between_two_files_is_refused() {
    let error = values(&[VERSION_1, &params("TILE: 32 * ANY")], [1, 1, 1]).unwrap_err();
    assert!(error.message.contains("depends on its own value"), "{error}");
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut laughs = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n".to_owned();
    for level in 1..12 {
        laughs += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    for (text, expected) in [
        ("#".repeat(2 << 20), "at most 1048576 bytes"),
        (format!("a: {}{}", "[".repeat(40), "]".repeat(40)), "may nest 16 deep"),
        (laughs, "limit"),
        (params(&format!("ANY: {}1", "(".repeat(100))), "nest at most 32"),
        (params(&format!("ANY: 1{}", " + 1".repeat(999))), "at most 256 tokens"),
    ] {
        let message = mistake(&text);
        assert!(message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_expression_gives_a_legal_value_or_a_located_error(
        words in prop::collection::vec(prop::sample::select(vec![
            "M", "K", "TILE", "0", "3", "9223372036854775807", "+", "-", "*", "/", "%", "(", ")", ",", "<", "if",
            "else", "not", "or", "cdiv(", "next_pow2(", "é",
        ]), 1..8),
        m: i64,
    ) {
        match values(&[&params(&format!("ANY: \"{}\"", words.join(" ")))], [m, 2, 0]) {
            Ok(values) => prop_assert!((-20..=20).contains(&values[1])),
            Err(error) => prop_assert_eq!(error.location.map(|at| at.line), Some(5)),
        }
    }
}

#[test]
fn former_names_are_read_as_todays_and_retired_ones_are_reported_once() {
    let file = "version: 1\nkernels:\n  gone: {params: {X: 1}}\n  pairs:\n    params: {SIDE: ROWS, GONE: 3, ANY: SIDE / 8}\n    \
                tune: {space: {GONE: [1], SIDE: [32]}}";
    assert_eq!(values(&[file], [64, 1, 1]).unwrap(), [64, 8]);
    let report = load(file).unwrap().obsolete.unwrap().to_string();
    assert!(report.starts_with("my.yaml:3:3: Gemcut no longer has gone"), "{report}");
    assert!(load(&params("SIDE: 64")).unwrap().obsolete.is_none());
}

#[test]
fn an_ops_own_serve_rules_come_before_its_familys() {
    let text = "version: 1\nserve:\n  families: {distance: K < 9}\n  ops:\n    cdist: [{when: K == 3, then: false}]\n";
    let layer = load(text).unwrap();
    let serves = |k| layer.serve.clauses("cdist").iter().find_map(|clause| clause.answer(&[k], &[]).unwrap());
    assert_eq!([2, 3, 9].map(serves), [Some(true), Some(false), Some(false)]);
    assert!(layer.serve.clauses("knn").is_empty(), "it has no K");
}

#[test]
fn a_mistake_in_a_serve_rule_has_its_line_and_column() {
    for (rule, message) in [
        ("cdsit: true", "my.yaml:4:5: unknown op \"cdsit\" (did you mean \"cdist\"?)"),
        ("cdist: 1 < Q", "my.yaml:4:16: unknown name \"Q\""),
        ("cdist: 32", "my.yaml:4:12: a condition is true or false, not 32"),
        ("cdist: {when: K}", "my.yaml:4:12: a rule is a condition, or `when` with `then`"),
    ] {
        let error = load(&format!("version: 1\nserve:\n  ops:\n    {rule}\n")).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}
