//! The `cpu` backend. Its kernels are Rust, compiled for each SIMD level and chosen at run time.

mod convert;
mod copy;
mod distance;
mod evaluate;
mod fused;
mod grid;
mod indexing;
mod loss;
mod math;
mod matmul;
mod neighbours;
mod pointwise;
mod random;
mod reduction;
mod rowwise;
mod scaling;
mod scan;
mod scratch;
mod search;
mod simd;
mod sort;
mod spatial;
mod threads;
mod values;

use gemcut_runtime::{Backend, BuiltinBackend, DeviceInfo, Driver, Result, Stream, host_memory};
pub use math::multiply_adds;
pub use threads::HostThreads;

use crate::simd::LEVEL;

struct Cpu;

// SAFETY: the default methods describe host memory, and every kernel here finishes before it returns.
unsafe impl Driver for Cpu {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let level: String = format!("{:?}", *LEVEL).chars().take_while(|&c| c != '(').collect();
        let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpuinfo.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
        let mut info = DeviceInfo::new(model.unwrap_or(std::env::consts::ARCH), level.to_lowercase());
        info.memory = host_memory::total();
        info.units = threads::count();
        info.shares_host_memory = true;
        Ok(vec![info])
    }

    unsafe fn memset(&self, _: usize, to: *mut u8, value: u8, bytes: usize, _: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the range, which is host memory.
        unsafe { to.write_bytes(value, bytes) };
        Ok(())
    }

    fn free_memory(&self, _: usize) -> Result<Option<usize>> {
        Ok(Some(host_memory::available()).filter(|&bytes| bytes != usize::MAX))
    }
}

fn backend() -> Backend {
    let families = [
        copy::add,
        distance::add,
        neighbours::add,
        evaluate::add,
        fused::add,
        indexing::add,
        loss::add,
        matmul::add,
        pointwise::add,
        random::add,
        reduction::add,
        rowwise::add,
        scan::add,
        search::add,
        sort::add,
        spatial::add,
    ];
    let backend = Backend::new("cpu", Cpu)
        .heuristics("backends/cpu/heuristics/served.yaml", include_str!("../heuristics/served.yaml"));
    families.into_iter().fold(backend, |backend, add| add(backend))
}

inventory::submit!(BuiltinBackend(backend));

inventory::submit!(gemcut_runtime::FormerNames(&[("cpu_pointwise_turned", Some("cpu_pointwise_transposed"))]));
