//! Compiled kernels on disk. They are executable code, so the folder is private and each entry is checksummed.
//! Trouble here costs a compile and never fails an op.

use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Once;

use sha2::{Digest, Sha256};

use crate::types::error::{Error, ErrorKind, Result};

const FORMAT: &str = "gemcut kernel 1";
const CHECKSUM_BYTES: usize = 32;
const MAX_ENTRY_BYTES: u64 = 256 << 20;

/// The folder `name` in this user's cache, created if need be. It is refused if anyone else could write to it.
pub fn cache_dir(name: &str) -> Result<PathBuf> {
    let setting = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let refuse = |problem: String| {
        Error::new(ErrorKind::Compile, format!("{problem}; set GEMCUT_CACHE_DIR to a folder of your own"))
    };
    let root = setting("GEMCUT_CACHE_DIR")
        .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("gemcut")))
        .or_else(|| Some(setting("HOME")?.join(".cache/gemcut")));
    let folder = root.ok_or_else(|| refuse("there is no home folder for the cache".into()))?.join(name);
    let metadata = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| fs::metadata(&folder));
    let metadata = metadata.map_err(|error| refuse(format!("cannot use {} as a cache: {error}", folder.display())))?;
    // SAFETY: `geteuid` has no preconditions.
    if metadata.uid() != unsafe { libc::geteuid() } || metadata.mode() & 0o022 != 0 {
        return Err(refuse(format!("{} is not used as a cache, because others can write to it", folder.display())));
    }
    Ok(folder)
}

fn warn_once(problem: impl std::fmt::Display) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| log::warn!("kernels will be compiled afresh: {problem}"));
}

/// One file: a checksum of its key and the binary, then the binary.
pub(crate) struct Entry {
    folder: Option<PathBuf>,
    key: String,
}

impl Entry {
    pub(crate) fn new(key_parts: &[&str]) -> Self {
        let add = |hash: Sha256, part: &&str| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
        let key = format!("{:x}", key_parts.iter().fold(Sha256::new_with_prefix(FORMAT), add).finalize());
        Self { folder: cache_dir("kernels").map_err(warn_once).ok(), key }
    }

    fn checksum(&self, binary: &[u8]) -> [u8; CHECKSUM_BYTES] {
        Sha256::new_with_prefix(&self.key).chain_update(binary).finalize().into()
    }

    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        fs::File::open(self.folder.as_ref()?.join(&self.key))
            .ok()?
            .take(MAX_ENTRY_BYTES)
            .read_to_end(&mut bytes)
            .ok()?;
        let (checksum, binary) = bytes.split_at_checked(CHECKSUM_BYTES)?;
        (checksum == self.checksum(binary)).then(|| binary.to_vec())
    }

    pub(crate) fn write(&self, binary: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&self.checksum(binary))?;
            file.write_all(binary)?;
            file.persist(folder.join(&self.key))?;
            Ok(())
        };
        write().unwrap_or_else(|error| warn_once(format_args!("cannot write to {}: {error}", folder.display())));
    }
}
