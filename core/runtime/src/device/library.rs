//! Dynamic libraries, opened for good.

use std::collections::BTreeSet;
use std::error::Error as _;
use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use libloading::os::unix::{Library as Handle, RTLD_LOCAL, RTLD_NOW};

use crate::types::error::{Error, Result};

/// A library that is never unloaded, so what it exports stays valid.
#[derive(Clone, Copy)]
pub struct Library {
    handle: usize,
}

fn describe(error: libloading::Error) -> Error {
    Error::device(error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

impl Library {
    /// Opens a path, or a bare name on the system's search path, resolving every symbol now.
    ///
    /// # Safety
    /// The library's initialisers run.
    pub unsafe fn open(name: impl AsRef<OsStr>) -> Result<Self> {
        // SAFETY: the caller trusts the library.
        let handle = unsafe { Handle::open(Some(name.as_ref()), RTLD_NOW | RTLD_LOCAL) }.map_err(describe)?;
        Ok(Self { handle: handle.into_raw().expose_provenance() })
    }

    /// A function or the address of a variable.
    ///
    /// # Safety
    /// `T` is the symbol's true pointer type.
    pub unsafe fn symbol<T: Copy>(self, name: &str) -> Result<T> {
        // SAFETY: the handle came from `into_raw` and is not closed here, and the caller vouches for the type.
        unsafe {
            let handle = ManuallyDrop::new(Handle::from_raw(std::ptr::with_exposed_provenance_mut(self.handle)));
            handle.get::<T>(name).map(|symbol| *symbol).map_err(describe)
        }
    }
}

fn loaded_files() -> BTreeSet<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    maps.lines()
        .filter_map(|line| Some(&line[line.find('/')?..]))
        .filter(|file| file.contains(".so"))
        .map(PathBuf::from)
        .collect()
}

/// The program or library that this code is part of.
pub(crate) fn own_file() -> Option<PathBuf> {
    let holds_us = |line: &&str| {
        let bounds = line.split([' ', '-']).take(2).map(|hex| usize::from_str_radix(hex, 16).unwrap_or(0));
        bounds.map(|bound| bound <= own_file as *const () as usize).eq([true, false])
    };
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    maps.lines().find(holds_us).and_then(|line| Some(line[line.find('/')?..].into()))
}

/// The folders of the libraries that this process has loaded.
pub fn loaded_folders() -> BTreeSet<PathBuf> {
    loaded_files().iter().filter_map(|file| Some(file.parent()?.to_owned())).collect()
}

/// The loaded library whose file name starts with `start`.
pub fn loaded_path(start: &str) -> Option<PathBuf> {
    loaded_files()
        .into_iter()
        .find(|file| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start)))
}

/// The full file name of that library, which often holds its exact version.
pub fn loaded_file(start: &str) -> String {
    loaded_path(start).and_then(|file| Some(file.file_name()?.to_string_lossy().into_owned())).unwrap_or_default()
}

/// A function's name, argument types and result type, as Rust spells them.
pub type Signature = (&'static str, &'static [&'static str], &'static str);

/// Declares a struct of C functions and a `load` that finds each by its name.
#[macro_export]
macro_rules! function_table {
    ($visibility:vis struct $table:ident { $(fn $name:ident($($arg:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        $visibility struct $table {
            $($visibility $name: unsafe extern "C" fn($($arg),*) -> $result,)*
        }

        impl $table {
            /// For checking against C headers.
            $visibility const SIGNATURES: &[$crate::library::Signature] =
                &[$((stringify!($name), &[$(stringify!($arg)),*], stringify!($result))),*];

            /// # Safety
            /// The library's functions have the declared signatures.
            $visibility unsafe fn load(library: $crate::library::Library, symbol: impl Fn(&str) -> String) -> $crate::Result<Self> {
                // SAFETY: passed on from the caller.
                Ok(unsafe { Self { $($name: library.symbol(&symbol(stringify!($name)))?,)* } })
            }
        }
    };
}

pub(crate) use function_table;
