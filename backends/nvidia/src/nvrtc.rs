//! Loads NVRTC, and compiles with it.

use std::cell::OnceCell;
use std::ffi::c_int;
use std::path::Path;
use std::sync::LazyLock;

use gemcut_runtime::library::Library;
use gemcut_runtime::rtc::{Compiled, Compiler};
use gemcut_runtime::{Error, ErrorKind, Result};

use crate::{devices, search};

/// `-v` makes the log report registers and spills.
const OPTIONS: [&str; 4] =
    ["--std=c++17", "--diag-suppress=177", "--device-as-default-execution-space", "--ptxas-options=-v"];

type Query = unsafe extern "C" fn(*mut c_int) -> c_int;

/// The compiler, and the architectures that it supports.
static NVRTC: LazyLock<Result<(Compiler, Vec<String>)>> = LazyLock::new(find);

/// NVRTC's version, and our options.
pub fn identity() -> Result<String> {
    let (major, minor) = NVRTC.as_ref().map_err(Error::clone)?.0.version()?;
    Ok(format!("NVRTC {major}.{minor} ({})", OPTIONS.join(" ")))
}

/// Machine code for `architecture`, such as `sm_90`. It needs no GPU.
pub fn compile(architecture: &str, source: &str) -> Result<Compiled> {
    let (compiler, supported) = NVRTC.as_ref().map_err(Error::clone)?;
    if !supported.iter().any(|name| name == architecture) {
        let (major, minor) = compiler.version()?;
        return Err(missing(&format!(
            "NVRTC {major}.{minor} supports {}, but not {architecture}",
            supported.join(", ")
        )));
    }
    // wgmma is only in the variant of an architecture that later ones do not inherit.
    let target = format!("--gpu-architecture={architecture}{}", if architecture == "sm_90" { "a" } else { "" });
    compiler.compile(source, &[&OPTIONS[..], &[&target]].concat())
}

fn missing(problem: &str) -> Error {
    let packages = match search::majors() {
        [12] => "`pip install -U nvidia-cuda-nvrtc-cu12`",
        _ => "`pip install -U nvidia-cuda-nvrtc` (before sm_75, `nvidia-cuda-nvrtc-cu12`)",
    };
    Error::new(ErrorKind::Compile, format!("{problem}; run {packages}, or set CUDA_HOME to a CUDA toolkit"))
}

/// The first that supports every GPU here. Failing that, the first of all, which may still serve some.
fn find() -> Result<(Compiler, Vec<String>)> {
    let (gpus, first) = (devices::all().unwrap_or_default(), OnceCell::new());
    let open_if_suitable = |folder: &Path, major| {
        let library = open(folder, major)?;
        first.get_or_init(|| library);
        let supported = supported(library).ok()?;
        gpus.iter().all(|gpu| supported.contains(&gpu.architecture)).then_some(library)
    };
    let library = search::find("cuda_nvrtc", open_if_suitable).or(first.get().copied());
    let library = library.ok_or_else(|| missing("NVRTC was not found"))?;
    // SAFETY: these are NVRTC's documented functions.
    let compiler = unsafe { Compiler::load(library, |name| format!("nvrtc{}", name.replace("Code", "CUBIN"))) }?;
    Ok((compiler, supported(library)?))
}

fn supported(library: Library) -> Result<Vec<String>> {
    let mut count = 0;
    // SAFETY: these are NVRTC's documented functions, and the list has the room that the first asks for.
    let numbers = unsafe {
        library.symbol::<Query>("nvrtcGetNumSupportedArchs")?(&mut count);
        let mut numbers = vec![0; count as usize];
        library.symbol::<Query>("nvrtcGetSupportedArchs")?(numbers.as_mut_ptr());
        numbers
    };
    Ok(numbers.iter().map(|number| format!("sm_{number}")).collect())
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
