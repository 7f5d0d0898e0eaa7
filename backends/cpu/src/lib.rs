//! The `cpu` backend. Its kernels are Rust, compiled for each SIMD level and chosen at run time.

mod convert;
mod distance;
mod math;
mod randn;
mod select_scatter;
mod threads;

use std::sync::LazyLock;

use fearless_simd::Level;
use gemcut_runtime::{Backend, BuiltinBackend, DeviceInfo, Driver, KernelSpec, Override, Result, host_memory};
pub use threads::HostThreads;

static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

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
}

fn backend() -> Backend {
    let distance = |name| KernelSpec::new(name, "distance", &["BATCH", "M", "N", "K"]);
    let chunked = |name, family| KernelSpec::new(name, family, &["N"]).pow2_param("CHUNK", 1 << 10, 1 << 20);
    let cdist = distance("cpu_cdist").param("TILED", &[0, 1]).pow2_param("ROWS", 4, 512);
    Backend::new("cpu", Cpu)
        .kernel(cdist.pow2_param("COLUMNS", 32, 512).pow2_param("DEPTH", 128, 1024))
        .kernel(distance("cpu_cdist_backward").pow2_param("ROWS", 1, 128).pow2_param("DEPTH", 16, 256))
        .kernel(chunked("cpu_select_scatter", "copy"))
        .kernel(chunked("cpu_randn", "random"))
        .heuristics("backends/cpu/heuristics/cpu.yaml", include_str!("../heuristics/cpu.yaml"))
        .with_override(Override::new("cdist", "cpu simd", distance::plan_forward))
        .with_override(Override::new("cdist_backward", "cpu simd", distance::plan_backward))
        .with_override(Override::new("select_scatter", "cpu simd", select_scatter::plan))
        .with_override(Override::new("randn", "cpu simd", randn::plan))
}

inventory::submit!(BuiltinBackend(backend));
