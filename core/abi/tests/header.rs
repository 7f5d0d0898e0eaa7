//! The checked-in header is the generated one, and keeps every promise of each released one.

use std::collections::BTreeMap;

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_header_is_up_to_date() {
    let config = cbindgen::Config::from_file(format!("{FOLDER}/cbindgen.toml")).unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(format!("{FOLDER}/src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    let path = format!("{FOLDER}/include/gemcut_plugin.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(&path).unwrap() == generated, "run this test with UPDATE_HEADER=1");
}

/// Each struct's fields and each constant's value, by name, without comments or spacing.
fn declarations(header: &str) -> BTreeMap<String, String> {
    let code: Vec<_> = header.lines().map(|line| line.split("//").next().unwrap()).collect();
    let constants = code.iter().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let joined = code.concat();
    let structs = joined.split("typedef struct ").skip(1).filter_map(|text| text.split('}').next()?.split_once(" {"));
    constants.chain(structs).map(|(name, body)| (name.to_owned(), body.split_whitespace().collect())).collect()
}

#[test]
fn the_header_only_appends_to_version_1_0() {
    let current = declarations(include_str!("../include/gemcut_plugin.h"));
    let released = declarations(include_str!("v1.0/gemcut_plugin.h"));
    assert!(released.len() > 50);
    for (name, body) in
        released.iter().filter(|(name, _)| !["GEMCUT_ABI_MINOR", "GEMCUT_PRELUDE_VERSION"].contains(&name.as_str()))
    {
        let may_grow = body.starts_with("size_tsize;");
        assert!(if may_grow { current[name].starts_with(body) } else { current[name] == *body }, "{name} has changed");
    }
}
