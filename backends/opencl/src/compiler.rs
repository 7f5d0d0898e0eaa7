//! From CUDA C++ to SPIR-V: clang's HIP front end, which needs no ROCm, and then Khronos's translator.
//!
//! Clang 22 can write SPIR-V alone, but its sorts come out wrong.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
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

/// The architectures.
pub(crate) const GPU: &str = "spirv_gpu";
pub(crate) const CPU: &str = "spirv_cpu";
pub(crate) const POCL: &str = "spirv_pocl";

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
        // Cached binaries depend on all of this file.
        let options = BuildHasherDefault::<DefaultHasher>::new().hash_one(include_str!("compiler.rs"));
        Ok(format!("clang {} and llvm-spirv {}, options {options:x}", clang?, translator?))
    });
    IDENTITY.clone()
}

pub(crate) fn compile(architecture: &str, source: &str, entry: &str, threads: usize) -> Result<Vec<u8>> {
    // A CPU's runtime takes minutes over unrolled tiles, which would not fit its registers anyway.
    let unroll = if architecture != GPU && source.contains("SharedTile") { "-DGC_UNROLL=" } else { "" };
    let translate = |options: &str| {
        let ir = run(CLANG, &format!("{options} {unroll} {TO_IR}"), source.as_bytes())?;
        let ir = as_opencl(&String::from_utf8_lossy(&ir), entry, threads, architecture == POCL);
        run(TRANSLATOR, TO_SPIRV, &run(CLANG, TO_BITCODE, ir.as_bytes())?)
    };
    // The optimiser sometimes makes integers of a width that SPIR-V lacks.
    translate("").or_else(|_| translate("-Xclang -disable-llvm-passes"))
}

/// PoCL lets a block's threads share a local variable that is reached only through a generic pointer. It sees that each
/// needs its own if the thread's number is stored there after the last barrier, and cannot split one whose address is taken.
fn keep_private(variable: &str, line: usize) -> String {
    let own = format!("%own.{line}.{}", variable.trim_start_matches('%'));
    format!(
        "  {own}.thread = call spir_func i64 @_Z12get_local_idj(i32 0)
  {own}.address = ptrtoint ptr {variable} to i64
  {own}.sum = add i64 {own}.thread, {own}.address
  {own} = trunc i64 {own}.sum to i8
  store volatile i8 {own}, ptr {variable}\n"
    )
}

/// Makes HIP's module one of OpenCL 2.0, and states the kernel's work-group and sub-group sizes.
fn as_opencl(ir: &str, entry: &str, threads: usize, is_for_pocl: bool) -> String {
    let mut sizes = format!("!reqd_work_group_size !{{i32 {threads}, i32 1, i32 1}} ");
    if ir.contains("sub_group_shuffle") {
        sizes += &format!("!intel_reqd_sub_group_size !{{i32 {WARP}}} ");
    }
    let (may_share, entry) = (is_for_pocl && ir.contains("@_Z7barrierj"), format!("@{entry}("));
    let (mut module, mut variables) = (String::new(), Vec::new());
    for (number, line) in ir.lines().enumerate() {
        match line.split_once(" = alloca ") {
            Some((variable, _)) if may_share => variables.push(variable.trim()),
            _ if line.starts_with("  ret ") => module.extend(variables.iter().map(|own| keep_private(own, number))),
            _ if line == "}" => variables.clear(),
            _ => {}
        }
        module += &match line {
            _ if line.starts_with("define") && line.contains(&entry) => {
                format!("{}{sizes}{{", line.trim_end_matches('{'))
            }
            _ if line.starts_with("!opencl.ocl.version") => {
                "!opencl.ocl.version = !{!999999}\n!999999 = !{i32 2, i32 0}".into()
            }
            _ if line.starts_with("@__hip_cuid") || line.starts_with("@llvm.compiler.used") => String::new(),
            // The translator makes invalid SPIR-V of hints on loops.
            _ => line.split(", !llvm.loop ").next().unwrap_or(line).to_owned(),
        };
        module.push('\n');
    }
    module
}
