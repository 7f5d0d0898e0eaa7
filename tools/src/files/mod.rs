//! Tensors in files.

mod array;
mod npy;
mod npz;
mod safetensors;
mod stored;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gemcut::DType;

pub(crate) use self::array::Array;
use self::stored::Archive;
pub(crate) use self::stored::{Kind, Stored};
use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Npy,
    Npz,
    Safetensors,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

impl Format {
    pub(crate) fn of(path: &Path) -> Outcome<Self> {
        match &*extension(path) {
            "npy" => Ok(Self::Npy),
            "npz" => Ok(Self::Npz),
            "safetensors" => Ok(Self::Safetensors),
            _ => Err(Failure::usage(format!("{}: the name must end in .npy, .npz or .safetensors", path.display()))),
        }
    }

    /// Says now, before any work, if this format cannot hold such outputs.
    pub(crate) fn check(self, dtypes: &[DType]) -> Outcome {
        match self {
            Self::Npy | Self::Npz if dtypes.contains(&DType::BF16) => {
                Err(Failure::usage(".npy has no bf16, nor has .npz; write to a .safetensors file"))
            }
            Self::Npy if dtypes.len() > 1 => {
                Err(Failure::usage("the op has several outputs; write to a .npz or .safetensors file"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn write(self, path: &Path, arrays: &[(&str, Array)]) -> Outcome {
        replace_with(path, |file| match self {
            Self::Npy => arrays.iter().try_for_each(|(_, array)| npy::write(file, array)),
            Self::Npz => npz::write(file, arrays),
            Self::Safetensors => safetensors::write(file, arrays),
        })
    }
}

/// Python that turns a file of another format into one that can be read.
fn conversion(path: &Path) -> String {
    let npy = path.with_extension("npy");
    match &*extension(path) {
        "csv" => format!("numpy.save({npy:?}, numpy.loadtxt({path:?}, delimiter=\",\", ndmin=2))"),
        "tsv" | "txt" => format!("numpy.save({npy:?}, numpy.loadtxt({path:?}, ndmin=2))"),
        "parquet" => format!("numpy.save({npy:?}, pandas.read_parquet({path:?}).to_numpy())"),
        "h5" | "hdf5" => format!("numpy.save({npy:?}, h5py.File({path:?})[NAME])"),
        "mat" => format!("numpy.save({npy:?}, scipy.io.loadmat({path:?})[NAME])"),
        "pt" | "pth" | "ckpt" => format!(
            "numpy.save({npy:?}, torch.load({path:?}).numpy(force=True)), or for a dict of tensors, safetensors.torch.save_file"
        ),
        _ => format!("load it as an array, then numpy.save({npy:?}, array)"),
    }
}

/// `FILE:NAME` as its two parts. A tensor's name may hold a colon too.
fn split_name(argument: &Path) -> Option<(&Path, &str)> {
    let text = argument.to_str().filter(|_| !argument.exists())?;
    let mut splits = text.match_indices(':').map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    splits.find(|(path, _)| matches!(Format::of(path), Ok(Format::Npz | Format::Safetensors)))
}

/// Gives `take` the tensors in `FILE`, or the one in `FILE:NAME`. Of several, it gets those that are in `wanted`, each
/// with its name.
pub(crate) fn read<T>(
    argument: &Path,
    wanted: &[&str],
    take: impl Fn(Option<&str>, Stored<'_>) -> Result<T, String>,
) -> Outcome<Vec<T>> {
    let (path, picked) = split_name(argument).map_or((argument, None), |(path, name)| (path, Some(name)));
    let format = Format::of(path).map_err(|failure| {
        Failure::usage(format!("{}. To convert it in Python: {}", failure.message, conversion(path)))
    })?;
    let read = || {
        let metadata = path.metadata().map_err(|error| error.to_string())?;
        // Opening a pipe would wait for its writer.
        if !metadata.is_file() {
            return Err("it is not a regular file".into());
        }
        let (file, length) = (File::open(path).map_err(|error| error.to_string())?, metadata.len());
        match format {
            Format::Npy => Ok(vec![take(None, npy::open((Box::new(file) as Box<dyn Read>).take(length))?)?]),
            Format::Npz => read_archive(npz::Npz::new(file, length)?, picked, wanted, take),
            Format::Safetensors => read_archive(safetensors::Safetensors::new(file, length)?, picked, wanted, take),
        }
    };
    read().map_err(|problem| Failure::in_file(path, problem))
}

fn read_archive<T>(
    mut archive: impl Archive,
    picked: Option<&str>,
    wanted: &[&str],
    take: impl Fn(Option<&str>, Stored<'_>) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let names = archive.names();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let held =
        format!("it holds {:?}{}", &names[..names.len().min(20)], if names.len() > 20 { " and more" } else { "" });
    let matched: Vec<_> = names.iter().filter(|name| wanted.contains(name)).map(|&name| (name, Some(name))).collect();
    let chosen = match (picked, &names[..]) {
        (Some(name), _) if names.contains(&name) => vec![(name, None)],
        (Some(name), _) => return Err(format!("there is no tensor {name:?}; {held}")),
        (None, _) if !matched.is_empty() => matched,
        (None, &[only]) => vec![(only, None)],
        (None, _) => return Err(format!("no tensor is called any of {wanted:?}; {held}. Pick one with FILE:NAME")),
    };
    let read = |(name, argument)| {
        let taken = archive.open(name).and_then(|stored| take(argument, stored));
        taken.map_err(|problem| format!("{problem} (tensor {name:?})"))
    };
    chosen.into_iter().map(read).collect()
}

pub(crate) fn replace(path: &Path, parts: &[&[u8]]) -> Outcome {
    replace_with(path, |file| parts.iter().try_for_each(|part| file.write_all(part)))
}

/// Writes beside `path` and renames, so that a failure leaves what was there. A link is followed, and the mode kept.
fn replace_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Outcome {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || -> io::Result<()> {
        let existing = target.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.metadata()?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|error| Failure::in_file(path, format!("cannot write: {error}")))
}
