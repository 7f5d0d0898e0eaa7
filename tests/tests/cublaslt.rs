//! The cuBLASLt and CUDA driver bindings against NVIDIA's real headers, and the override on a machine with no GPU.

use std::mem::offset_of;
use std::process::Command;

use gemcut::host::{Value, View};
use gemcut::{DType, DeviceInfo};
use gemcut_nvidia::cublaslt::api::{Api, CONSTANTS, Candidate, Descriptor};
use gemcut_runtime::library::Signature;
use gemcut_runtime::registry;

/// Reduces C types to what a call depends on: an enum is an `int`, and a pointer to any struct is `void*`.
const SAME_ABI: &str = "
// The half types' headers need yet another package, and none of our functions names those types.
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
struct __half;
struct __nv_bfloat16;
#include <cublasLt.h>
#include <cuda.h>
#include <cstddef>
#include <type_traits>
template <class T, bool = std::is_enum_v<T>> struct Abi { using type = std::conditional_t<std::is_class_v<T>, void, T>; };
template <class T> struct Abi<T, true> { using type = std::make_signed_t<T>; };
template <class T> struct Abi<T*> { using type = typename Abi<std::remove_const_t<T>>::type*; };
template <class R, class... A> auto reduced(R (*)(A...)) -> typename Abi<R>::type (*)(typename Abi<A>::type...);
template <class Ours, class Theirs> constexpr bool same = std::is_same_v<Ours, decltype(reduced(Theirs()))>;
using c_uint = unsigned; using c_uchar = unsigned char; using c_ulonglong = unsigned long long; using f32 = float;
using c_int = int; using c_char = char; using c_void = void; using usize = size_t;
using u64 = uint64_t; using i64 = int64_t; using Handle = void*; using Candidate = cublasLtMatmulHeuristicResult_t;
";

fn declared_as((name, args, result): &Signature) -> String {
    let in_c =
        |rust: &&str| format!("{}{}", rust.rsplit([' ', '*']).next().unwrap(), "*".repeat(rust.matches('*').count()));
    let args: Vec<_> = args.iter().map(in_c).collect();
    format!("same<{} (*)({}), decltype(&{name})>", in_c(result), args.join(", "))
}

fn compiles(claims: impl Iterator<Item = String>) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let checks: String = claims.map(|claim| format!("static_assert({claim}, \"{claim}\");\n")).collect();
    std::fs::write(folder.path().join("check.cpp"), [SAME_ABI, &checks].concat()).unwrap();
    let include =
        std::env::var("CUDA_INCLUDE_DIR").expect("the folders that hold cublasLt.h and crt/, apart by colons");
    let mut compiler = Command::new("g++");
    compiler.args(["-std=c++17", "-fsyntax-only", "-w", "check.cpp"]).env("CPATH", include).current_dir(&folder);
    let output = compiler.output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[test]
#[ignore = "needs CUDA's headers"]
fn the_cublaslt_bindings_match_the_real_headers() {
    let functions = Api::SIGNATURES.iter().map(declared_as);
    let constants = CONSTANTS.iter().map(|(value, in_c)| format!("{in_c} == {value}"));
    let descriptors = ["MatmulDesc", "MatrixLayout", "MatmulPreference"]
        .map(|name| format!("sizeof(cublasLt{name}Opaque_t) <= {}", size_of::<Descriptor>()));
    let candidate = [
        ("offsetof(Candidate, algo)", offset_of!(Candidate, algorithm)),
        ("offsetof(Candidate, workspaceSize)", offset_of!(Candidate, workspace)),
        ("offsetof(Candidate, state)", offset_of!(Candidate, state)),
        ("sizeof(cublasLtMatmulAlgo_t)", size_of_val(&Candidate::default().algorithm)),
        ("sizeof(Candidate)", size_of::<Candidate>()),
    ];
    let candidate = candidate.map(|(in_c, value)| format!("{in_c} == {value}"));
    compiles(functions.chain(constants).chain(descriptors).chain(candidate))
        .unwrap_or_else(|errors| panic!("{errors}"));

    let wrong = compiles([declared_as(&("cublasLtCreate", &["Handle"], "c_int"))].into_iter());
    assert!(wrong.unwrap_err().contains("static assertion failed"));
}

#[test]
#[ignore = "needs CUDA's headers"]
fn the_driver_bindings_match_the_real_header() {
    let functions = gemcut_nvidia::cuda::Api::SIGNATURES.iter().map(declared_as);
    let constants = gemcut_nvidia::cuda::CONSTANTS.iter().map(|(value, in_c)| format!("{in_c} == {value}"));
    compiles(functions.chain(constants)).unwrap_or_else(|errors| panic!("{errors}"));
}

#[test]
fn what_cublaslt_cannot_take_goes_to_the_portable_kernel() {
    let mut info = DeviceInfo::new("imaginary", "sm_90");
    (info.warp_size, info.units, info.runs_portable_kernels) = (32, 132, true);
    let mm = gemcut::host::ops().into_iter().find(|op| op.name() == "mm").unwrap();
    let device = registry::imaginary_device("nvidia", info).unwrap();
    let explain = |strides: &[isize]| {
        let view = View::new(device, std::ptr::without_provenance_mut(256), DType::BF16, &[64, 64], strides);
        mm.explain(device, &[Value::Tensor(view); 2]).unwrap()
    };
    let sliced = explain(&[128, 2]);
    assert_eq!(sliced.declined, [("cuBLASLt".to_owned(), "it cannot take the layout of a factor".to_owned())]);
    assert_eq!(sliced.launches[0].kernel, "matmul_units");
    if gemcut::Device::named("nvidia:0").is_err() {
        assert_eq!(explain(&[64, 1]).implementation, "portable");
    }
}
