//! Compiles with hiprtc.

use std::sync::LazyLock;

use gemcut_runtime::rtc::{Compiled, Compiler};
use gemcut_runtime::{Error, ErrorKind, Result};

const OPTIONS: [&str; 2] = ["-std=c++17", "-O3"];

/// hiprtc crashes on a target that it does not know, so each is listed with a ROCm major version that is sure to.
pub(crate) const TARGETS: [(u32, &[&str]); 2] = [
    (
        6,
        &[
            "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1031", "gfx1032", "gfx1100", "gfx1101",
            "gfx1102", "gfx1103",
        ],
    ),
    (7, &["gfx950", "gfx1150", "gfx1151", "gfx1200", "gfx1201"]),
];

static HIPRTC: LazyLock<Result<(Compiler, u32)>> = LazyLock::new(|| {
    let (library, major) =
        crate::hip::open_compiler().map_err(|error| Error::new(ErrorKind::Compile, error.to_string()))?;
    // SAFETY: a test checks these signatures against hiprtc's header.
    Ok((unsafe { Compiler::load(library, |name| format!("hiprtc{name}")) }?, major))
});

/// hiprtc's version, and our options.
pub fn identity() -> Result<String> {
    let (compiler, rocm) = HIPRTC.as_ref().map_err(Error::clone)?;
    let (major, minor) = compiler.version()?;
    // The version stays the same from release to release, but the library's file name does not.
    Ok(format!(
        "hiprtc {major}.{minor} of ROCm {rocm}, {} ({})",
        gemcut_runtime::library::loaded_file("libhiprtc.so"),
        OPTIONS.join(" ")
    ))
}

/// A code object for `architecture`, such as `gfx942`. It needs no GPU.
pub fn compile(architecture: &str, source: &str) -> Result<Compiled> {
    let (compiler, rocm) = HIPRTC.as_ref().map_err(Error::clone)?;
    let known: Vec<_> =
        TARGETS.iter().filter(|(since, _)| since <= rocm).flat_map(|(_, names)| *names).copied().collect();
    if !known.contains(&architecture) {
        let problem =
            format!("{architecture:?} is not a target that we use with ROCm {rocm}; those are {}", known.join(", "));
        return Err(Error::new(ErrorKind::Compile, problem));
    }
    compiler.compile(source, &[&OPTIONS[..], &[&format!("--offload-arch={architecture}")]].concat())
}
