//! Programs in C and C++ against `libgemcut`, under AddressSanitizer and its leak check.

mod common;

use std::process::Command;

use common::{ROOT, TestDir, dynamic_library, run};

fn built(dir: &TestDir, compiler: &str, language: &str, source: &str) -> impl Fn() -> Command + use<> {
    let library = dynamic_library("libgemcut");
    let program = dir.path(compiler);
    let mut command = Command::new(compiler);
    command.args(language.split(' ')).args(["-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]);
    command.args(["-fno-sanitize-recover", "-Ihosts/c/include", "-Icore/abi/include", source, "-x", "none", "-o"]);
    command.arg(&program).arg(&library).arg(format!("-Wl,-rpath,{}", library.parent().unwrap().display()));
    run(command.current_dir(ROOT)).ok();
    move || Command::new(&program)
}

#[test]
fn the_example_runs_as_c_and_as_cpp_on_the_cpu_the_simulator_and_a_plugin() {
    let (dir, plugin) = (TestDir::new(), dynamic_library("gemcut-kunlunxin"));
    for (compiler, language) in [("gcc", "-std=c99 -pedantic"), ("g++", "-x c++ -std=c++11 -pedantic")] {
        let program = built(&dir, compiler, language, "examples/c-host/nearest.c");
        for device in ["cpu", "sim:0", "kunlunxin:0"] {
            let expected = format!("on {device}\n0 is 5 from 1\n1 is 5 from 0\n2 is 1 from 3\n3 is 1 from 2\n");
            assert_eq!(run(program().arg(device).arg(&plugin)).ok(), expected);
        }
        run(program().arg("tpu")).fails(1, "error 7: no device \"tpu\"");
    }
}

#[test]
fn every_function_works_and_refuses_what_is_wrong() {
    let dir = TestDir::new();
    assert_eq!(run(&mut built(&dir, "gcc", "-std=c11", "hosts/c/tests/api.c")()).ok(), "done\n");
}

#[test]
fn the_host_faults_if_it_touches_a_plugins_memory() {
    let dir = TestDir::new();
    let program = built(&dir, "gcc", "-std=c11", "tools/tests/touch.c");
    for (device, plugin) in [("sim:0", "kunlunxin"), ("kunlunxin:0", "kunlunxin"), ("tsingmicro:0", "tsingmicro")] {
        let ran = run(program().arg(device).arg(dynamic_library(&format!("gemcut-{plugin}"))));
        assert_eq!(ran.out, if device == "sim:0" { "touched\n" } else { "faulted\n" }, "{device}: {}", ran.err);
    }
}
