//! Tells the heuristics crate about devices and dtypes, of which it knows nothing.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use gemcut_heuristics::{Catalog, KernelSpec, Layer, MAX_FILE_BYTES, ServeSpec};

use crate::call::schema::Heuristics;
use crate::device::driver::DeviceInfo;
use crate::device::handle::Device;
use crate::types::dtype::DType;
use crate::types::error::{Error, ErrorKind, Result, heuristics_error};

pub(super) const TUNED: &str = "tuned";
pub(super) const USER: &str = "user";

const FACTS: [&str; 6] =
    ["dtype", "itemsize", "device.units", "device.warp_size", "device.max_threads", "device.shared_memory"];

/// The values of the facts that every rule may read.
#[inline]
pub fn facts(device: &DeviceInfo, dtype: DType) -> [i64; 6] {
    [dtype as usize, dtype.size(), device.units, device.warp_size, device.max_threads, device.shared_memory]
        .map(|fact| fact as i64)
}

/// The kernels, inputs and parameters that a crate has renamed, or retired with `None`, submitted with `inventory`.
/// Stored heuristics and tuned files are read through them.
pub struct FormerNames(pub &'static [(&'static str, Option<&'static str>)]);

inventory::collect!(FormerNames);

/// The ops that a host can serve in place of its own kernels, submitted with `inventory`. The `serve` section of a
/// heuristics file is read against them. The function must not use the registry.
pub struct ServedOps(pub fn() -> Vec<ServeSpec>);

inventory::collect!(ServedOps);

/// The layers that apply to one device, lowest first, each with the name of its level.
pub(crate) struct Stack {
    pub kernels: Arc<Vec<KernelSpec>>,
    pub layers: Vec<(&'static str, Arc<Layer>)>,
}

impl Stack {
    /// The same without the tuned layer, if it has one.
    pub(crate) fn untuned(&self) -> Option<Self> {
        let layers: Vec<_> = self.layers.iter().filter(|layer| layer.0 != TUNED).cloned().collect();
        (layers.len() < self.layers.len()).then(|| Self { kernels: self.kernels.clone(), layers })
    }
}

fn with_catalog<T>(kernels: &[KernelSpec], read: impl FnOnce(Catalog<'_>) -> T) -> T {
    static SERVED: LazyLock<Vec<ServeSpec>> =
        LazyLock::new(|| inventory::iter::<ServedOps>().flat_map(|ops| ops.0()).collect());
    let kernels: Vec<_> = kernels.iter().collect();
    let symbols: Vec<_> = DType::ALL.iter().map(|&dtype| (dtype.name(), dtype as i64)).collect();
    let former_names: Vec<_> = inventory::iter::<FormerNames>().flat_map(|names| names.0).copied().collect();
    read(Catalog { kernels: &kernels, served: &SERVED, facts: &FACTS, symbols: &symbols, former_names: &former_names })
}

pub(super) fn parse(files: &[Heuristics], kernels: &[KernelSpec]) -> Result<Vec<Arc<Layer>>> {
    let parse = |file: &Heuristics| with_catalog(kernels, |catalog| Layer::parse(&file.file, &file.yaml, catalog));
    files.iter().map(|file| parse(file).map(Arc::new).map_err(heuristics_error)).collect()
}

/// What the tuner has saved for this model of device. All that is wrong with it makes one warning.
pub(super) fn read_tuned(device: Device, kernels: &[KernelSpec]) -> Option<Arc<Layer>> {
    let path = crate::registry::tuned::path(device).ok()?;
    let warn = |problem: String| super::warnings::keep_warning(Error::new(ErrorKind::Heuristics, problem));
    let text =
        crate::registry::tuned::read(&path).map_err(|error| warn(format!("skipping {}: {error}", path.display())));
    let text = text.ok().filter(|text| !text.is_empty())?;
    let (layer, skipped) = with_catalog(kernels, |catalog| Layer::parse_tuned(&path.to_string_lossy(), &text, catalog));
    if let Some(first) = skipped.last() {
        warn(format!("skipping {} of the tuned results; tune again, or delete them: {first}", skipped.len()));
    }
    Some(Arc::new(layer))
}

pub(super) fn read(path: &Path) -> Result<Heuristics> {
    let file = path.display().to_string();
    let refuse = |problem: String| Error::new(ErrorKind::Heuristics, format!("{file}: {problem}"));
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|opened| opened.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(format!("cannot read the heuristics file: {error}")))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refuse(format!("a heuristics file may hold at most {MAX_FILE_BYTES} bytes")));
    }
    let yaml =
        String::from_utf8(bytes).map_err(|_| refuse("the file is not UTF-8; save it in that encoding".into()))?;
    Ok(Heuristics { file, yaml })
}
