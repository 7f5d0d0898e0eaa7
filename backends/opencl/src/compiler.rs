//! From CUDA C++ to SPIR-V: clang's HIP front end, which needs no ROCm, and then Khronos's translator.
//!
//! Clang 22 can write SPIR-V alone, but its sorts come out wrong.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::LazyLock;

use gemcut_plugin::{Error, ErrorKind, Result};

/// The translator reads only the bitcode of its own release of LLVM.
const CLANG: &str = "clang-19";
const TRANSLATOR: &str = "llvm-spirv-19";
const TO_IR: &str = "-x hip --offload=spirv64 --cuda-device-only -nogpulib -nogpuinc -fuse-cuid=none -std=c++17 -w -O1 \
    -fno-strict-aliasing -fno-vectorize -fno-slp-vectorize -fno-jump-tables -S -emit-llvm - -o -";
const TO_BITCODE: &str = "-x ir --target=spir64 -w -c -emit-llvm - -o -";
const TO_SPIRV: &str = "--spirv-max-version=1.3 --spirv-ext=+SPV_INTEL_subgroups - -o -";

/// The sub-group size that a kernel with shuffles asks for.
pub(crate) const WARP: usize = 16;

fn run(program: &str, arguments: &str, input: &[u8]) -> Result<Vec<u8>> {
    let failure = |problem| Error::new(ErrorKind::Compile, problem);
    let file = tempfile::tempfile().and_then(|mut file| file.write_all(input).and(file.rewind()).map(|()| file));
    let file = file.map_err(|error| failure(format!("cannot write a temporary file: {error}")))?;
    let output = Command::new(program).args(arguments.split_whitespace()).stdin(file).output().map_err(|error| {
        failure(format!(
            "{program} did not start ({error}); install {CLANG} and {TRANSLATOR}, from conda-forge or your distribution"
        ))
    })?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(failure(format!("{program} failed:\n{:.4000}", String::from_utf8_lossy(&output.stderr)))),
    }
}

pub(crate) fn identity() -> Result<String> {
    static IDENTITY: LazyLock<Result<String>> = LazyLock::new(|| {
        let version = |program| {
            let text = String::from_utf8_lossy(&run(program, "--version", &[])?).into_owned();
            Ok(text.split_whitespace().skip_while(|&word| word != "version").nth(1).unwrap_or_default().to_owned())
        };
        let [clang, translator]: [Result<String>; 2] = [CLANG, TRANSLATOR].map(version);
        Ok(format!("clang {} and llvm-spirv {}, for Gemcut {}", clang?, translator?, env!("CARGO_PKG_VERSION")))
    });
    IDENTITY.clone()
}

pub(crate) fn compile(source: &str, entry: &str, threads: usize) -> Result<Vec<u8>> {
    let translate = |options: &str| {
        let ir = run(CLANG, &format!("{options} {TO_IR}"), source.as_bytes())?;
        let ir = as_opencl(&String::from_utf8_lossy(&ir), entry, threads);
        run(TRANSLATOR, TO_SPIRV, &run(CLANG, TO_BITCODE, ir.as_bytes())?)
    };
    // The optimiser sometimes makes integers of a width that SPIR-V lacks.
    translate("").or_else(|_| translate("-Xclang -disable-llvm-passes"))
}

/// PoCL lets a block's threads share a local variable that is reached only through a generic pointer. It sees that each
/// needs its own once the thread's number is stored there.
fn keep_private(variables: &[&str]) -> String {
    let stores = variables.iter().map(|variable| format!("  store volatile i8 %own.byte, ptr {variable}\n"));
    let number = "  %own = call spir_func i64 @_Z12get_local_idj(i32 0)\n  %own.byte = trunc i64 %own to i8\n";
    if variables.is_empty() { String::new() } else { [number.to_owned()].into_iter().chain(stores).collect() }
}

/// Makes HIP's module one of OpenCL 2.0, and states the kernel's work-group and sub-group sizes.
fn as_opencl(ir: &str, entry: &str, threads: usize) -> String {
    let mut sizes = format!("!reqd_work_group_size !{{i32 {threads}, i32 1, i32 1}} ");
    if ir.contains("sub_group_shuffle") {
        sizes += &format!("!intel_reqd_sub_group_size !{{i32 {WARP}}} ");
    }
    let start = ir.lines().find(|line| line.starts_with("define") && line.contains(&format!("@{entry}(")));
    let body = ir.lines().skip_while(|&line| Some(line) != start).take_while(|&line| line != "}");
    let arrays: Vec<_> = body.filter_map(|line| Some(line.split_once(" = alloca ")?.0.trim())).collect();
    let mut is_inside = false;
    let mut changed = |line: &str| match line {
        _ if Some(line) == start => {
            is_inside = true;
            format!("{}{sizes}{{", line.trim_end_matches('{'))
        }
        "  ret void" if std::mem::take(&mut is_inside) && ir.contains("@_Z7barrierj") => keep_private(&arrays) + line,
        _ if line.starts_with("!opencl.ocl.version") => {
            "!opencl.ocl.version = !{!999999}\n!999999 = !{i32 2, i32 0}".into()
        }
        _ if line.starts_with("@__hip_cuid") || line.starts_with("@llvm.compiler.used") => String::new(),
        // The translator makes invalid SPIR-V of hints on loops.
        _ => line.split(", !llvm.loop ").next().unwrap_or(line).to_owned(),
    };
    ir.lines().map(|line| changed(line) + "\n").collect()
}
