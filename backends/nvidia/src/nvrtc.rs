//! Loads NVRTC, and compiles with it.

use std::path::Path;
use std::sync::LazyLock;

use gemcut_runtime::library::Library;
use gemcut_runtime::rtc::{Compiled, Compiler};
use gemcut_runtime::{Error, ErrorKind, Result};

use crate::search;

/// `-v` makes the log report registers and spills.
const OPTIONS: [&str; 4] =
    ["--std=c++17", "--diag-suppress=177", "--device-as-default-execution-space", "--ptxas-options=-v"];

static NVRTC: LazyLock<Result<Compiler>> = LazyLock::new(find);

/// NVRTC's version, and our options.
pub fn identity() -> Result<String> {
    let (major, minor) = NVRTC.as_ref().map_err(Error::clone)?.version()?;
    Ok(format!("NVRTC {major}.{minor} ({})", OPTIONS.join(" ")))
}

/// Machine code for `architecture`, such as `sm_90`. It needs no GPU.
pub fn compile(architecture: &str, source: &str) -> Result<Compiled> {
    // That instruction is only in the variant of an architecture that later ones do not inherit.
    let target = format!("--gpu-architecture={architecture}{}", if source.contains("wgmma.") { "a" } else { "" });
    NVRTC.as_ref().map_err(Error::clone)?.compile(source, &[&OPTIONS[..], &[&target]].concat())
}

fn find() -> Result<Compiler> {
    let package = if search::majors().contains(&13) { "nvidia-cuda-nvrtc" } else { "nvidia-cuda-nvrtc-cu12" };
    let remedy = format!("NVRTC was not found; run `pip install {package}`, or set CUDA_HOME to a CUDA toolkit");
    let library = search::find("cuda_nvrtc", open).ok_or_else(|| Error::new(ErrorKind::Compile, remedy))?;
    // SAFETY: these are NVRTC's documented functions.
    unsafe { Compiler::load(library, |name| format!("nvrtc{}", name.replace("Code", "CUBIN"))) }
}

fn open(folder: &Path, major: u32) -> Option<Library> {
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
