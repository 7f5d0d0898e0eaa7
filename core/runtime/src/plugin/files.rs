//! Where plugins are looked for, and which files may be opened.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::device::library::own_file;
use crate::types::error::{Error, Result};

const WORLD_WRITABLE: u32 = 0o002;

/// A plugin file, or why a folder could not be searched.
pub(crate) struct Found {
    pub file: Result<PathBuf>,
    /// Whether the user named it, which makes trouble with it an error rather than a warning.
    pub named: bool,
}

fn setting() -> Vec<PathBuf> {
    let setting = std::env::var_os("GEMCUT_PLUGIN_PATH").unwrap_or_default();
    std::env::split_paths(&setting).filter(|entry| !entry.as_os_str().is_empty()).collect()
}

fn own_folder() -> Option<PathBuf> {
    own_file().map(|file| file.with_file_name("plugins"))
}

/// The places that [`discover`] looks in, for a message.
pub(crate) fn searched() -> String {
    let named: Vec<_> = setting().iter().map(|entry| entry.display().to_string()).collect();
    let named = if named.is_empty() { "not set".to_owned() } else { named.join(", ") };
    let beside = own_folder().map(|folder| format!(" and {}", folder.display())).unwrap_or_default();
    format!("GEMCUT_PLUGIN_PATH ({named}){beside}")
}

/// The entries of `GEMCUT_PLUGIN_PATH`, then the `plugins` folder beside our own binary. Never the current directory.
pub(crate) fn discover() -> Vec<Found> {
    let expand = |entry: PathBuf| match entry.is_dir().then(|| libraries_in(&entry)) {
        None => vec![Found { file: Ok(entry), named: true }],
        Some(Ok(files)) => files.into_iter().map(|file| Found { file: Ok(file), named: false }).collect(),
        Some(Err(error)) => {
            vec![Found {
                file: Err(Error::registration(format!("plugin folder {}: {error}", entry.display()))),
                named: false,
            }]
        }
    };
    setting().into_iter().chain(own_folder().filter(|folder| folder.is_dir())).flat_map(expand).collect()
}

fn libraries_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    if folder.metadata()?.mode() & WORLD_WRITABLE != 0 {
        return Err(std::io::Error::other("it is not searched, because anyone can write to it; run `chmod o-w` on it"));
    }
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "so"));
    files.sort();
    Ok(files)
}

/// Refuses what anyone could have altered, and what would crash the system's loader: it maps a truncated file unchecked.
pub(super) fn check(file: &Path) -> Result<()> {
    let unreadable = |error: std::io::Error| Error::registration(error.to_string());
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Error::registration("it is not a file"));
    }
    if metadata.mode() & WORLD_WRITABLE != 0 {
        return Err(Error::registration("anyone can write to it, and a plugin is trusted code; run `chmod o-w` on it"));
    }
    let contents = object::ReadCache::new(fs::File::open(file).map_err(unreadable)?);
    object::File::parse(&contents)
        .map(drop)
        .map_err(|error| Error::registration(format!("it is not a whole dynamic library ({error})")))
}
