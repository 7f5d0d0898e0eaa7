//! The checked-in header is the generated one, and keeps every released declaration.

use std::collections::BTreeSet;

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

fn generated() -> String {
    let config = cbindgen::Config::from_file(format!("{FOLDER}/cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(format!("{FOLDER}/src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

/// Each constant, type and function on a line, without comments.
fn declarations(header: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for paragraph in header.split("\n\n") {
        let code = paragraph.lines().map(|line| line.split("//").next().unwrap());
        let code = code.filter(|line| !line.starts_with('#') || line.starts_with("#define"));
        found.insert(code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "));
    }
    found.into_iter().filter(|line| line.to_lowercase().contains("gemcut_")).collect()
}

#[test]
fn the_header_is_up_to_date_and_only_adds_to_the_released_ones() {
    let (header, record) = (format!("{FOLDER}/include/gemcut.h"), format!("{FOLDER}/tests/released.txt"));
    let released: BTreeSet<_> = std::fs::read_to_string(&record).unwrap().lines().map(str::to_owned).collect();
    let current = declarations(&generated());
    assert!(released.is_subset(&current), "these have changed: {:#?}", released.difference(&current));
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&header, generated()).unwrap();
        return std::fs::write(record, current.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    assert!(std::fs::read_to_string(header).unwrap() == generated() && released == current, "run this with UPDATE=1");
}
