//! Finds NVIDIA's libraries in the system, a toolkit, conda or pip.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gemcut_runtime::library::{Library, loaded_folders};

/// The major versions of CUDA to look for, the best first. A driver runs code from its own and earlier ones.
pub(crate) fn majors() -> &'static [u32] {
    if crate::cuda::version().is_ok_and(|version| version < 13_000) { &[12] } else { &[13, 12] }
}

/// The first library that `open` finds, given each folder and major version. An empty folder means the system's
/// search path. `package` is the library's folder among pip's packages for CUDA 12.
pub(crate) fn find(package: &str, open: impl Fn(&Path, u32) -> Option<Library>) -> Option<Library> {
    let majors = majors();
    let in_folder = |folder: PathBuf| {
        let is_trusted = folder.is_absolute() || folder == Path::new("");
        majors.iter().filter(|_| is_trusted).find_map(|major| open(&folder, *major))
    };
    let in_site = |site: PathBuf| ["cu13", package].map(|folder| site.join("nvidia").join(folder).join("lib"));
    let roots = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let toolkits = |root: PathBuf| ["lib64", "lib"].map(|folder| root.join(folder));
    // A Python package of ours sits in the same folder as pip's NVIDIA packages.
    let own_sites = || loaded_folders().into_iter().filter_map(|folder| Some(folder.parent()?.to_owned()));
    (roots.flat_map(toolkits).find_map(in_folder))
        .or_else(|| own_sites().flat_map(in_site).find_map(in_folder))
        .or_else(|| in_folder(PathBuf::new()))
        .or_else(|| toolkits("/usr/local/cuda".into()).into_iter().find_map(in_folder))
        .or_else(|| python_sites().into_iter().flat_map(in_site).find_map(in_folder))
}

fn python_sites() -> Vec<PathBuf> {
    let active = std::env::var_os("VIRTUAL_ENV").map(|root| Path::new(&root).join("bin/python").into_os_string());
    let ask = |python: OsString| {
        let script = "import sys; print(*sys.path, sep='\\n')";
        Command::new(python).args(["-c", script]).stdin(Stdio::null()).output().ok()
    };
    let answers = active.into_iter().chain(["python3".into()]).filter_map(ask);
    answers
        .flat_map(|answer| String::from_utf8_lossy(&answer.stdout).lines().map(PathBuf::from).collect::<Vec<_>>())
        .collect()
}
