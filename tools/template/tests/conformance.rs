use gemcut_conformance::Suite;

#[test]
fn conforms() {
    let plugin = std::env::current_exe().unwrap().with_file_name("libgemcut___name__.so");
    // SAFETY: the plugin is this crate.
    let suite = unsafe { Suite::new("__name__:0").plugin(plugin) };
    // Without `quick` it runs every case, which takes a few minutes on a simulated device.
    let report = suite.quick().run().unwrap();
    println!("{report}");
    assert!(report.passed());
}
