//! Where each device model's tuned results are kept. Trouble with them never fails an op.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use gemcut_heuristics::MAX_FILE_BYTES;
pub use gemcut_heuristics::Winner;

use crate::device::handle::Device;
use crate::types::error::{Error, ErrorKind, Result, heuristics_error};

/// The file for devices of this backend, model and number of units.
pub fn path(device: Device) -> Result<PathBuf> {
    let model = device.info().name.to_lowercase();
    let words: Vec<_> = model.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = format!("{}-{:.120}-{}.yaml", device.backend(), words.join("-"), device.info().units);
    Ok(crate::kernel::disk_cache::cache_dir("tuned")?.join(name))
}

/// Empty if there is no such file.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ if bytes.len() > MAX_FILE_BYTES => Err(too_large()),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

fn too_large() -> io::Error {
    io::Error::other(format!("a tuned file may hold at most {MAX_FILE_BYTES} bytes"))
}

/// Adds `winners` to the device's file, all or none. Any number of processes may do so at once.
pub fn save(device: Device, winners: &[Winner]) -> Result<()> {
    let path = path(device)?;
    let failed =
        |error: io::Error| Error::new(ErrorKind::Heuristics, format!("cannot save {}: {error}", path.display()));
    let lock = File::create(path.with_extension("lock")).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let add = |text: String, winner: &Winner| winner.added_to(&text, &device.info().name);
    let text = winners.iter().try_fold(read(&path).map_err(failed)?, add);
    let text =
        text.map_err(|error| heuristics_error(error).context(format_args!("cannot add to {}", path.display())))?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        fs::rename(file.keep()?.1, &path)
    };
    if text.len() > MAX_FILE_BYTES { Err(too_large()) } else { write() }.map_err(failed)
}
