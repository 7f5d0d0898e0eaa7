//! What a plugin says stays text in every report.

mod common;

use common::{TestDir, frozen};

const MARKUP: &str = "</text><script a='1' b=\"2\">&amp;]]><!--\\";

/// Its attributes' values and its text. Each element must be one of `elements`.
fn words(xml: &[u8], elements: &[&str]) -> Vec<String> {
    let document = roxmltree::Document::parse(std::str::from_utf8(xml).unwrap()).unwrap();
    assert!(document.descendants().all(|node| !node.is_element() || elements.contains(&node.tag_name().name())));
    let words =
        document.descendants().flat_map(|node| node.attributes().map(|attribute| attribute.value()).chain(node.text()));
    words.map(str::to_owned).collect()
}

#[test]
fn in_junit_json_and_svg() {
    let (dir, text) = (TestDir::new(), format!("{MARKUP:?} \"\\x1b[2J\\x01\\xef\\xbf\\xbe\""));
    let named = format!(
        "static GemcutDevice own; own = device; own.name = scatter.name = {text}; \
         GemcutStatus list(void *c, const GemcutDevice *const **d, const GemcutSink *e) \
         {{ static const GemcutDevice *const all[] = {{&own, NULL}}; *d = all; return 0; }} driver.devices = list"
    );
    frozen(&dir, "named.so", &named);
    let on = "--plugin named.so --device frozen:0";
    let starts_as_given = |value: &serde_json::Value| value.as_str().unwrap().starts_with(MARKUP);
    assert!(starts_as_given(&dir.gemcut(&format!("explain select_scatter {on} --json")).json()["implementation"]));
    assert!(!dir.gemcut(&format!("bench {on} --out report")).ok().contains('\x1b'));
    assert!(starts_as_given(
        &serde_json::from_slice::<serde_json::Value>(&dir.read("report/bench.json")).unwrap()["name"]
    ));
    let chart = words(&dir.read("report/bench.svg"), &["svg", "rect", "text", "path"]);
    assert!(chart.iter().any(|words| words.contains(MARKUP)));

    let fails = format!(
        "GemcutStatus refuse(void *s, const GemcutPlanner *p, const GemcutSink *e) \
         {{ return GEMCUT_FAIL(e, GEMCUT_DEVICE_ERROR, {text}); }} scatter.plan = refuse"
    );
    frozen(&dir, "<b>&.so", &fails);
    let ran =
        dir.gemcut("conform --plugin <b>&.so --device frozen:0 --op select_scatter --quick --json --junit out.xml");
    let report: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    assert!(report["cases"].as_array().unwrap().iter().any(|case| case["message"].as_str().unwrap().contains(MARKUP)));
    let junit = words(&dir.read("out.xml"), &["testsuites", "testsuite", "testcase", "failure", "skipped"]);
    assert!([MARKUP, "<b>&.so"].iter().all(|text| junit.iter().any(|words| words.contains(text))));
}

#[test]
fn a_backend_or_an_op_cannot_have_such_a_name() {
    use gemcut::extend::{Args, Case, Inputs, Operator, Reference};
    use gemcut::host::{Layout, Schema};
    struct Marked;
    impl Operator for Marked {
        fn schema(&self) -> Schema {
            Schema::new(MARKUP, "test", "")
        }
        fn infer(&self, _: &Args) -> gemcut::Result<Vec<Layout>> {
            unreachable!()
        }
        fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
            unreachable!()
        }
        fn cases(&self) -> Vec<Case> {
            unreachable!()
        }
    }
    assert!(gemcut::extend::register_op(Marked).unwrap_err().to_string().contains("a-z, 0-9 and _"));
    let dir = TestDir::new();
    frozen(&dir, "marked.so", &format!("plugin.name = {MARKUP:?}"));
    dir.gemcut("devices --plugin marked.so").fails(1, "a-z, 0-9 and _");
}
