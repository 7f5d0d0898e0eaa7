//! Finds NVRTC in the system, a toolkit, conda or pip, and compiles with it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use gemcut_runtime::library::{Library, loaded_folders};
use gemcut_runtime::rtc::{Compiled, Compiler};
use gemcut_runtime::{Error, ErrorKind, Result};

/// `-v` makes the log report registers and spills.
const OPTIONS: [&str; 3] = ["--std=c++17", "--device-as-default-execution-space", "--ptxas-options=-v"];

static NVRTC: LazyLock<Result<Compiler>> = LazyLock::new(find);

/// NVRTC's version, and our options.
pub fn identity() -> Result<String> {
    let (major, minor) = NVRTC.as_ref().map_err(Error::clone)?.version()?;
    Ok(format!("NVRTC {major}.{minor} ({})", OPTIONS.join(" ")))
}

/// Machine code for `architecture`, such as `sm_90`. It needs no GPU.
pub fn compile(architecture: &str, source: &str) -> Result<Compiled> {
    let target = format!("--gpu-architecture={architecture}");
    NVRTC.as_ref().map_err(Error::clone)?.compile(source, &[&OPTIONS[..], &[&target]].concat())
}

fn find() -> Result<Compiler> {
    // A driver runs code from its own major version and earlier ones.
    let old_driver = crate::driver::version().is_ok_and(|version| version < 13_000);
    let (majors, package) =
        if old_driver { (&[12][..], "nvidia-cuda-nvrtc-cu12") } else { (&[13, 12][..], "nvidia-cuda-nvrtc") };
    let in_folder = |folder: PathBuf| majors.iter().find_map(|major| open(&folder, *major));
    let in_site = |site: PathBuf| ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"].map(|folder| site.join(folder));
    let roots = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let toolkits = |root: PathBuf| ["lib64", "lib"].map(|folder| root.join(folder));
    // A Python package of ours sits in the same folder as pip's NVIDIA packages.
    let own_sites = || loaded_folders().into_iter().filter_map(|folder| Some(folder.parent()?.to_owned()));
    let library = (roots.flat_map(toolkits).find_map(in_folder))
        .or_else(|| own_sites().flat_map(in_site).find_map(in_folder))
        .or_else(|| in_folder(PathBuf::new()))
        .or_else(|| toolkits("/usr/local/cuda".into()).into_iter().find_map(in_folder))
        .or_else(|| python_sites().into_iter().flat_map(in_site).find_map(in_folder));
    let remedy = format!("NVRTC was not found; run `pip install {package}`, or set CUDA_HOME to a CUDA toolkit");
    let library = library.ok_or_else(|| Error::new(ErrorKind::Compile, remedy))?;
    // SAFETY: these are NVRTC's documented functions.
    unsafe { Compiler::load(library, |name| format!("nvrtc{}", name.replace("Code", "CUBIN"))) }
}

/// An empty `folder` means the system's search path.
fn open(folder: &Path, major: u32) -> Option<Library> {
    if folder.is_relative() && folder != Path::new("") {
        return None;
    }
    // NVRTC asks for its builtins by bare name, which works only if they are loaded already or on the search path.
    let builtins = format!("libnvrtc-builtins.so.{major}.");
    let files = folder.read_dir().into_iter().flatten().flatten();
    // SAFETY: NVIDIA's libraries are trusted, and the folder is one that the user or the system names.
    unsafe {
        for file in files.filter(|file| file.file_name().to_string_lossy().starts_with(&builtins)) {
            let _ = Library::open(file.path());
        }
        Library::open(folder.join(format!("libnvrtc.so.{major}"))).ok()
    }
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
