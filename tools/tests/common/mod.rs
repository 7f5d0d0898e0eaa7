//! Runs the built command.
#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::Command;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, status: i32, text: &str) {
        assert!(
            self.status == status && self.err.contains(text),
            "status {}, wanted {text:?}: {}{}",
            self.status,
            self.out,
            self.err
        );
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        status: output.status.code().expect("it was not killed"),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

/// A folder to work in.
pub struct TestDir(pub tempfile::TempDir);

impl TestDir {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gemcut"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn gemcut(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }
}

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn little(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Compiles a dynamic library.
pub fn cc(dir: &TestDir, output: &str, args: &[&str]) {
    std::fs::create_dir_all(dir.path(output).parent().unwrap()).unwrap();
    let options = ["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o", output];
    run(Command::new("cc").args(options).args(args).arg("-lm").current_dir(dir.path(""))).ok();
}

/// The frozen 1.0 plugin, with `tamper` run at its entry.
pub fn frozen(dir: &TestDir, output: &str, tamper: &str) {
    cc(dir, output, &[&format!("-DTAMPER={tamper}"), &format!("{ROOT}/core/abi/tests/v1.0/plugin.c")]);
}

/// Builds a package of this workspace that is only a dynamic library, which `cargo test` does not.
pub fn dynamic_library(package: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_BIN_EXE_gemcut")).parent().unwrap();
    let profile = if folder.ends_with("release") { "release" } else { "dev" };
    // Alone, a package has other features than it had in tools/check's build, and would be compiled again.
    if std::env::var_os("WORKSPACE_IS_BUILT").is_none() {
        let args = ["build", "--quiet", "--profile", profile, "--package", package];
        run(Command::new(env!("CARGO")).args(args).current_dir(ROOT)).ok();
    }
    folder.join(format!("lib{}.so", package.trim_start_matches("lib").replace('-', "_")))
}
