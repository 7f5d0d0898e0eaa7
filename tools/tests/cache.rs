//! Whatever befalls the kernel cache, an op gives the right answer and no damaged binary is loaded.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use common::{ROOT, TestDir, cc, little, npy, run};
use serde_json::json;

fn dir() -> TestDir {
    let dir = TestDir::new();
    dir.write("x.npy", npy("'<f4'", false, "(3, 2)", &little(&[0.0, 0.0, 3.0, 4.0, 3.0, 6.0])));
    cc(&dir, "bad_disk.so", &[&format!("{ROOT}/tools/tests/bad_disk.c")]);
    dir
}

/// It needs several kernels.
fn knn(dir: &TestDir, fault: Option<&str>) -> Command {
    let mut command = dir.command("run knn x.npy x.npy --arg k=2 --device sim:0 --json");
    command.env("GEMCUT_CACHE_DIR", dir.path("cache")).env("GEMCUT_LOG", "info");
    command
        .envs(fault.into_iter().flat_map(|fault| [("FAULT", fault.into()), ("LD_PRELOAD", dir.path("bad_disk.so"))]));
    command
}

/// The kernels that a run with the right answer compiled, and its warnings.
fn right(command: &mut Command) -> (usize, Vec<String>) {
    let ran = run(command);
    let warnings = ran.err.lines().filter(|line| line.starts_with("gemcut: warn")).map(str::to_owned).collect();
    let (compiled, outputs) = (ran.err.matches("info: compiled").count(), ran.json()["outputs"].take());
    assert_eq!(outputs[0]["first"], json!([0.0, 5.0, 0.0, 2.0, 0.0, 2.0]));
    assert_eq!(outputs[1]["first"], json!([0, 1, 1, 2, 2, 1]));
    (compiled, warnings)
}

fn files(dir: &TestDir) -> Vec<PathBuf> {
    dir.path("cache/kernels").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn eight_processes_start_on_one_cold_cache() {
    let dir = dir();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| assert_eq!(right(&mut knn(&dir, None)).1, [""; 0]))));
    });
    assert_eq!(right(&mut knn(&dir, None)), (0, vec![]));
    assert!(files(&dir).iter().all(|file| file.file_name().unwrap().len() == 64));
    assert_eq!(dir.path("cache/kernels").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_damaged_entry_is_compiled_again_and_mended() {
    let dir = dir();
    let (kernels, entries) = (right(&mut knn(&dir, None)).0, files(&dir));
    assert!(kernels >= 2 && entries.len() == kernels);
    let [sound, another] = [0, 1].map(|at| fs::read(&entries[at]).unwrap());
    let flipped = |at: usize| [&sound[..at], &[sound[at] ^ 1], &sound[at + 1..]].concat();
    let (cut, longer) = (sound[..sound.len() - 1].to_vec(), [&sound[..], b"\0"].concat());
    for damaged in [vec![], sound[..10].to_vec(), cut, longer, flipped(0), flipped(5000), another] {
        fs::write(&entries[0], damaged).unwrap();
        assert_eq!(right(&mut knn(&dir, None)), (1, vec![]));
    }
    assert_eq!(right(&mut knn(&dir, None)).0, 0);
}

#[test]
fn a_process_that_is_killed_while_it_writes_leaves_no_entry() {
    let dir = dir();
    assert_eq!(knn(&dir, Some("killed")).output().unwrap().status.signal(), Some(9));
    let left = files(&dir);
    assert!(left.len() == 1 && left[0].metadata().unwrap().len() > 500);
    let (compiled, warnings) = right(&mut knn(&dir, None));
    assert!(warnings.is_empty() && compiled == files(&dir).len() - 1);
}

#[test]
fn a_folder_that_cannot_be_used_costs_one_warning() {
    let dir = dir();
    let warns = |command: &mut Command, cause: &str| {
        let (compiled, warnings) = right(command);
        assert!(compiled >= 2 && warnings.len() == 1 && warnings[0].contains(cause), "{warnings:?}");
    };
    warns(&mut knn(&dir, Some("full")), "No space left");
    warns(&mut knn(&dir, Some("read-only")), "Read-only");
    assert!(files(&dir).is_empty());

    right(&mut knn(&dir, None));
    assert_eq!(right(&mut knn(&dir, Some("read-only"))), (0, vec![]));
    fs::set_permissions(dir.path("cache/kernels"), PermissionsExt::from_mode(0o777)).unwrap();
    warns(&mut knn(&dir, None), "others can write to it");
    warns(knn(&dir, None).env("GEMCUT_CACHE_DIR", "x.npy"), "cannot use x.npy");
}
