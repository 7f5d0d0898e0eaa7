//! The vendors' real compilers and headers, with no GPU. `tools/check --slow` installs them and runs these.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use gemcut::host::{Value, View};
use gemcut::{DType, DeviceInfo, Result};
use gemcut_conformance::catalog::Test;
use gemcut_conformance::stage::Stage;
use gemcut_runtime::library::Signature;
use gemcut_runtime::rtc::{Compiled, Compiler};
use gemcut_runtime::{Forced, registry};
use rayon::prelude::*;

/// Sources by their kernel and constants: for each kernel, up to `most` that between them have every value of each constant.
fn covering_sources(backend: &str, architecture: &str, warp_size: usize, most: usize) -> BTreeMap<String, String> {
    // Only the PyTorch host registers these, and another test here may have done so too.
    let _ = gemcut_aten::register_stream_ops();
    let mut info = DeviceInfo::new("imaginary", architecture);
    (info.warp_size, info.units, info.runs_portable_kernels) = (warp_size, 132, true);
    let device = registry::imaginary_device(backend, info).unwrap();
    let mut variants = BTreeMap::new();
    for test in gemcut::host::ops().into_iter().flat_map(Test::all).filter(|test| test.case.refused.is_none()) {
        let stage = Stage::new(&test, device).unwrap();
        let mut explanations = vec![stage.explain(&[]).unwrap()];
        for choice in explanations[0].choices.clone().into_iter().filter(|_| test.case.sweeps_heuristics) {
            let force = |&value| [Forced { kernel: choice.kernel.clone(), param: choice.param.clone(), value }];
            explanations.extend(choice.legal.iter().map(|value| stage.explain(&force(value)).unwrap()));
        }
        for launch in explanations.iter().flat_map(|explanation| explanation.all_launches()).cloned() {
            let header =
                launch.source.split("struct Params").next().unwrap().lines().rev().take_while(|line| !line.is_empty());
            let settings =
                header.map(|line| line.replace("constexpr int ", "").replace("typedef ", "").replace(';', ""));
            variants.insert((launch.kernel, settings.collect::<Vec<_>>()), launch.source);
        }
    }
    let mut chosen = BTreeMap::new();
    let kernels: BTreeSet<_> = variants.keys().map(|variant| &variant.0).collect();
    for kernel in kernels {
        let own: Vec<_> = variants.iter().filter(|(variant, _)| &variant.0 == kernel).collect();
        let mut covered = BTreeSet::new();
        for _ in 0..most {
            let novelty = |settings: &[String]| settings.iter().filter(|setting| !covered.contains(setting)).count();
            let ((_, best), source) = own.iter().max_by_key(|(variant, _)| novelty(&variant.1)).unwrap();
            if novelty(best) == 0 {
                break;
            }
            covered.extend(best);
            chosen.insert(format!("{kernel} ({})", best.join(", ")), source.to_string());
        }
    }
    chosen
}

fn compile_all(
    backend: &str,
    architecture: &str,
    warp_size: usize,
    most: usize,
    compile: fn(&str, &str) -> Result<Compiled>,
) -> Vec<(String, String)> {
    let sources = covering_sources(backend, architecture, warp_size, most);
    let kernels: BTreeSet<_> = sources.keys().map(|name| name.split(' ').next().unwrap()).collect();
    let expected = [
        "aten_dropout",
        "aten_normal",
        "aten_uniform",
        "cdist_backward",
        "cdist_backward_sum",
        "cdist_combine",
        "cdist_pairs",
        "cdist_tiles",
        "randn",
        "select_scatter",
    ];
    assert!(expected.iter().all(|kernel| kernels.contains(kernel)), "{kernels:?}");
    println!("{architecture}: compiling {} variants of {} kernels", sources.len(), kernels.len());
    let logs = sources.into_par_iter().map(|(name, source)| {
        let compiled =
            compile(architecture, &source).unwrap_or_else(|error| panic!("{name} for {architecture}: {error}"));
        assert!(compiled.binary.starts_with(b"\x7fELF"), "{name}");
        (name, compiled.log)
    });
    logs.collect()
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel() {
    for architecture in ["sm_80", "sm_90"] {
        let mut spilling = 0;
        for (name, log) in compile_all(
            "nvidia",
            architecture,
            32,
            if architecture == "sm_90" { 4 } else { 1 },
            gemcut_nvidia::nvrtc::compile,
        ) {
            let before_each_mention =
                log.split(" bytes spill stores").map(|text| text.rsplit(' ').next().unwrap().parse::<u32>());
            let spilled = before_each_mention.flatten().max().expect("the log reports spills");
            if spilled > 0 {
                spilling += 1;
                println!("  spills {spilled} bytes: {name}");
            }
        }
        println!("{architecture}: {spilling} variants spill registers");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn rocm_compiles_every_kernel() {
    for (architecture, warp_size) in [("gfx942", 64), ("gfx1100", 32)] {
        compile_all("amd", architecture, warp_size, 1, gemcut_amd::hiprtc::compile);
    }
    let error = gemcut_amd::hiprtc::compile("gfx9999", "").err().unwrap();
    assert!(error.to_string().contains("\"gfx9999\" is not a target"), "{error}");
}

#[test]
#[ignore = "needs ROCm"]
fn rocm_keeps_distances_and_sorts_in_registers() {
    const SCRATCH: &[u8] = b".private_segment_fixed_size";
    for (architecture, warp_size) in [("gfx942", 64), ("gfx1100", 32)] {
        let mut info = DeviceInfo::new("imaginary", architecture);
        (info.warp_size, info.units, info.runs_portable_kernels) = (warp_size, 4, true);
        let device = registry::imaginary_device("amd", info).unwrap();
        [DType::F32, DType::F64].into_par_iter().for_each(|dtype| {
            let [points, lines] =
                [(&[1024, 256], &[256, 1]), (&[64, 100_000], &[100_000, 1])].map(|(shape, strides)| {
                    Value::Tensor(View::new(device, std::ptr::without_provenance_mut(256), dtype, shape, strides))
                });
            for (op, args) in [("cdist", [points, points]), ("topk", [lines, Value::Int(8)])] {
                let explanation = gemcut::host::op(op).unwrap().explain(device, &args).unwrap();
                let binary = gemcut_amd::hiprtc::compile(architecture, &explanation.launches[0].source).unwrap().binary;
                // In MessagePack, a number below 128 is its own byte. A call saves a few registers.
                let at = binary.windows(SCRATCH.len()).position(|bytes| bytes == SCRATCH).unwrap() + SCRATCH.len();
                assert!(binary[at] <= 16, "{op} in {dtype} on {architecture}");
            }
        });
    }
}

#[test]
#[ignore = "needs ROCm"]
fn rocm_with_no_gpu_yields_no_device() {
    if std::path::Path::new("/dev/kfd").exists() {
        return assert!(gemcut::Device::named("amd:0").is_ok());
    }
    assert!(gemcut::Device::all().iter().all(|device| device.backend() != "amd"));
    let lines: Vec<_> =
        registry::diagnose().into_iter().filter(|(about, _)| about == "amd").map(|(_, finding)| finding).collect();
    assert!(!lines[0].ok && lines[0].message.starts_with("HIP found no AMD GPU"), "{lines:?}");
    assert!(lines[1].ok && lines[1].message.contains("hiprtc"), "{lines:?}");
}

/// Reduces C types to what a call depends on: an enum is an `int`, and a pointer to any struct is `void*`.
const SAME_ABI: &str = "
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <cstddef>
#include <type_traits>
template <class T, bool = std::is_enum_v<T>> struct Abi { using type = std::conditional_t<std::is_class_v<T>, void, T>; };
template <class T> struct Abi<T, true> { using type = std::make_signed_t<T>; };
template <class T> struct Abi<T*> { using type = typename Abi<std::remove_const_t<T>>::type*; };
template <class R, class... A> auto reduced(R (*)(A...)) -> typename Abi<R>::type (*)(typename Abi<A>::type...);
template <class Ours, class Theirs> constexpr bool same = std::is_same_v<Ours, decltype(reduced(Theirs()))>;
using c_int = int; using c_uint = unsigned; using c_ulonglong = unsigned long long;
using c_char = char; using c_void = void; using usize = size_t;
using f32 = float; using Handle = void*; using Program = void*;
";

fn declared_as(prefix: &str, (name, args, result): &Signature) -> String {
    let in_c =
        |rust: &&str| format!("{}{}", rust.rsplit([' ', '*']).next().unwrap(), "*".repeat(rust.matches('*').count()));
    let args: Vec<_> = args.iter().map(in_c).collect();
    // Taking the address fails for a name that C++ overloads, so the header's templates are switched off below.
    format!(
        "static_assert(same<{} (*)({}), decltype(&{prefix}{name})>, \"{prefix}{name}\");\n",
        in_c(result),
        args.join(", ")
    )
}

#[test]
#[ignore = "needs ROCm"]
fn rocm_headers_match_our_bindings() {
    let folder = tempfile::tempdir().unwrap();
    let compiles = |checks: &str| {
        std::fs::write(folder.path().join("check.cpp"), [SAME_ABI, checks].concat()).unwrap();
        let include = format!("-I{}", std::env::var("HIP_INCLUDE_DIR").expect("the folder that holds hip/hiprtc.h"));
        let options = [
            "-std=c++17",
            "-fsyntax-only",
            "-w",
            "-D__HIP_PLATFORM_AMD__",
            "-D__HIP_DISABLE_CPP_FUNCTIONS__",
            &include,
            "check.cpp",
        ];
        let output = Command::new("g++").args(options).current_dir(&folder).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    };
    let functions = gemcut_amd::hip::Runtime::SIGNATURES.iter().chain(gemcut_amd::hip::GraphApi::SIGNATURES);
    let functions = functions.map(|signature| declared_as("", signature));
    let functions = functions.chain(Compiler::SIGNATURES.iter().map(|signature| declared_as("hiprtc", signature)));
    let constants =
        gemcut_amd::hip::CONSTANTS.iter().map(|(value, in_c)| format!("static_assert({in_c} == {value});\n"));
    compiles(&functions.chain(constants).collect::<String>()).unwrap_or_else(|errors| panic!("{errors}"));

    let wrong = compiles(&declared_as("", &("hipMalloc", &["*mut *mut c_void", "c_int"], "c_int")));
    assert!(wrong.unwrap_err().contains("static assertion failed: hipMalloc"));
}
