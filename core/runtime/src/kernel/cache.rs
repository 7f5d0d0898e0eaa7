//! The kernels that are loaded on one device. Each is compiled once, however many threads ask.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::device::driver::KernelHandle;
use crate::device::handle::Device;
use crate::device::per_device::PerDevice;
use crate::kernel::builder::LaunchRecipe;
use crate::kernel::disk_cache::Entry;
use crate::types::dtype::DType;
use crate::types::error::Result;

const PRELUDE: &str = include_str!("../prelude.cuh");
/// A warp of one thread has nobody to shuffle with.
const NO_SHUFFLE: &str = "#ifndef gc_shuffle_xor_word\n#define gc_shuffle_xor_word(word, lanes) (word)\n#endif";

/// The entry, its threads, the header, and the static sources by address and length, which spares hashing their text.
type Key = (String, usize, String, SmallVec<[(usize, usize); 4]>);

type Slot = Arc<Mutex<Option<KernelHandle>>>;

pub(crate) fn load(device: Device, recipe: &LaunchRecipe) -> Result<KernelHandle> {
    static LOADED: PerDevice<Mutex<HashMap<Key, Slot>>> = PerDevice::new();
    let sources = recipe.sources.iter().map(|source| (source.as_ptr().addr(), source.len())).collect();
    let key = (recipe.entry.to_string(), recipe.threads, recipe.header.clone(), sources);
    let slot = LOADED.get_or_init(device, Mutex::default).lock().entry(key).or_default().clone();
    let mut slot = slot.lock();
    if let Some(kernel) = *slot {
        return Ok(kernel);
    }
    let kernel =
        build(device, recipe).map_err(|error| error.context(format_args!("kernel {} on {device}", recipe.entry)))?;
    Ok(*slot.insert(kernel))
}

pub(crate) fn full_source(device: Device, recipe: &LaunchRecipe) -> String {
    let info = device.info();
    let alone = if info.warp_size == 1 { NO_SHUFFLE } else { "" };
    let body = [&device.0.backend.primitives, alone, PRELUDE, &recipe.header, &recipe.sources.join("\n")].join("\n");
    // Devices that differ only in their warps then share the binaries of all other kernels.
    let warp = if body.contains("GC_WARP") { format!("#define GC_WARP {}\n", info.warp_size) } else { String::new() };
    let [has_f64, splits_i64] = [info.dtypes.contains(&DType::F64), info.splits_i64()].map(u8::from);
    format!("{warp}#define GC_HAS_F64 {has_f64}\n#define GC_SPLITS_I64 {splits_i64}\n\n{body}")
}

fn build(device: Device, recipe: &LaunchRecipe) -> Result<KernelHandle> {
    let (driver, architecture, source) = (device.driver(), &device.info().architecture, full_source(device, recipe));
    // SAFETY: the binary is the compiler's own, fresh or from a private folder with its checksum intact.
    let load = |binary: &[u8]| unsafe { driver.load(device.ordinal(), binary, &recipe.entry) };
    let entry = Entry::new(&[&driver.compiler()?, architecture, &source, &recipe.entry, &recipe.threads.to_string()]);
    if let Some(kernel) = entry.read().and_then(|binary| load(&binary).ok()) {
        return Ok(kernel);
    }
    let start = Instant::now();
    let binary = driver.compile_entry(architecture, &source, &recipe.entry, recipe.threads)?;
    log::info!("compiled {} for {architecture} in {:.0?}", recipe.entry, start.elapsed());
    entry.write(&binary);
    load(&binary)
}
