use gemcut_conformance::Suite;

#[test]
fn conforms() {
    let plugin = std::env::current_exe().unwrap().with_file_name("libgemcut___name__.so");
    // SAFETY: the plugin is this crate.
    let report = unsafe { Suite::new("__name__:0").plugin(plugin) }.run().unwrap();
    println!("{report}");
    assert!(report.passed());
}
