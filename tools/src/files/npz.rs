//! NumPy's `.npz`: a zip archive of `.npy` files, compressed or not.

use std::fs::File;
use std::io::{self, BufReader, Read};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::array::Array;
use super::npy;
use super::stored::{Archive, Stored};

/// The most that deflate can expand, which bounds the size that an entry may claim.
const MAX_EXPANSION: u64 = 1032;

pub(super) struct Npz {
    zip: ZipArchive<BufReader<File>>,
    length: u64,
}

impl Npz {
    pub(super) fn new(file: File, length: u64) -> Result<Self, String> {
        let zip =
            ZipArchive::new(BufReader::new(file)).map_err(|error| format!("it is not a whole .npz file: {error}"))?;
        Ok(Self { zip, length })
    }
}

impl Archive for Npz {
    fn names(&self) -> Vec<String> {
        self.zip.file_names().flatten().filter_map(|name| name.strip_suffix(".npy").map(str::to_owned)).collect()
    }

    fn open(&mut self, name: &str) -> Result<Stored<'_>, String> {
        let entry = self.zip.by_name(&format!("{name}.npy")).map_err(|error| error.to_string())?;
        let limit = entry.size().min(self.length.saturating_mul(MAX_EXPANSION));
        npy::open((Box::new(entry) as Box<dyn Read>).take(limit))
    }
}

/// Uncompressed, as `numpy.savez` writes it.
pub(super) fn write(to: &mut File, arrays: &[(&str, Array)]) -> io::Result<()> {
    let mut zip = ZipWriter::new(to);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, array) in arrays {
        zip.start_file(format!("{name}.npy"), options)?;
        npy::write(&mut zip, array)?;
    }
    zip.finish()?;
    Ok(())
}
