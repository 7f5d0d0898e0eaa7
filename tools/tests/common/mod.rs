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
pub struct Desk(pub tempfile::TempDir);

impl Desk {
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

/// Builds a package of this workspace that is only a dynamic library, which `cargo test` does not.
pub fn dynamic_library(package: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_BIN_EXE_gemcut")).parent().unwrap();
    let profile = if folder.ends_with("release") { "release" } else { "dev" };
    run(Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--profile", profile, "--package", package])
        .current_dir(ROOT))
    .ok();
    folder.join(format!("lib{}.so", package.replace('-', "_")))
}
