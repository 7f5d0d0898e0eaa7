//! Tells the heuristics crate about devices and dtypes, of which it knows nothing.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use gemcut_heuristics::{Catalog, KernelSpec, Layer, MAX_FILE_BYTES};

use crate::backend::Heuristics;
use crate::driver::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result, heuristics_error};

const FACTS: [&str; 6] =
    ["dtype", "itemsize", "device.units", "device.warp_size", "device.max_threads", "device.shared_memory"];

/// The values of [`FACTS`].
pub(crate) fn facts(device: &DeviceInfo, dtype: DType) -> [i64; 6] {
    [dtype as usize, dtype.size(), device.units, device.warp_size, device.max_threads, device.shared_memory]
        .map(|fact| fact as i64)
}

/// The layers that apply to one device, lowest first, each with the name of its level.
pub(crate) struct Stack {
    pub kernels: Arc<Vec<KernelSpec>>,
    pub layers: Vec<(&'static str, Arc<Layer>)>,
}

pub(super) fn parse(files: &[Heuristics], kernels: &[KernelSpec]) -> Result<Vec<Arc<Layer>>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let kernels: Vec<_> = kernels.iter().collect();
    let symbols: Vec<_> = DType::ALL.iter().map(|&dtype| (dtype.name(), dtype as i64)).collect();
    let catalog = Catalog { kernels: &kernels, facts: &FACTS, symbols: &symbols };
    files
        .iter()
        .map(|file| Layer::parse(&file.file, &file.yaml, catalog).map(Arc::new).map_err(heuristics_error))
        .collect()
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
