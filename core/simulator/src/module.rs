//! A loaded kernel, and where its shared variables and constants are.

use std::io::Write;
use std::ops::Range;

use gemcut_runtime::library::Library;
use gemcut_runtime::{Error, Result};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use parking_lot::Mutex;

/// As `SimHooks` in cuda.cuh.
#[repr(C)]
pub(crate) struct Hooks {
    pub version: usize,
    pub access: extern "C" fn(usize, usize, bool),
    pub builtin: extern "C" fn(u32) -> u32,
    pub barrier: extern "C" fn(u32, u32) -> u32,
    pub shuffle: extern "C" fn(u32, u32) -> u32,
    pub fault: extern "C" fn(u32),
}

pub(crate) struct Module {
    pub name: String,
    pub entry: unsafe extern "C" fn(*const u8),
    /// The addresses of each `__shared__` variable.
    pub shared: Vec<Range<usize>>,
    pub constants: Vec<Range<usize>>,
    /// Shared variables are the library's statics, so one launch of a kernel runs at a time.
    pub running: Mutex<()>,
}

fn unloadable(problem: impl std::fmt::Display) -> Error {
    Error::device(format!("the simulator cannot load the kernel: {problem}"))
}

impl Module {
    /// # Safety
    /// `binary` came from `compiler::compile`.
    pub(crate) unsafe fn load(binary: &[u8], name: &str, callbacks: Hooks) -> Result<Self> {
        let mut file = tempfile::Builder::new().prefix("gemcut-sim-").rand_bytes(16).tempfile().map_err(unloadable)?;
        file.write_all(binary).map_err(unloadable)?;
        // SAFETY: `cuda.cuh` declares both symbols with these types, and nothing else has this copy of the library.
        let (entry, hooks) = unsafe {
            let library = Library::open(file.path())?;
            let hooks: *mut Hooks = library.symbol("sim_hooks")?;
            hooks.write(callbacks);
            (library.symbol(name)?, hooks)
        };

        let elf = object::File::parse(binary).map_err(unloadable)?;
        let anchor = elf.symbol_by_name("sim_hooks").ok_or_else(|| unloadable("it has no symbol table"))?;
        let base = hooks.addr() - anchor.address() as usize;
        let loaded = |address: u64, size: u64| base + address as usize..base + (address + size) as usize;
        let is_shared = |symbol: &object::Symbol<'_, '_>| {
            let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
            symbol.kind() == SymbolKind::Data
                && section.is_some_and(|section| section.kind() == SectionKind::UninitializedData)
        };
        let shared = elf.symbols().filter(is_shared).map(|symbol| loaded(symbol.address(), symbol.size())).collect();
        let constants = elf.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".rodata")));
        let constants = constants.map(|section| loaded(section.address(), section.size())).collect();
        Ok(Self { name: name.into(), entry, shared, constants, running: Mutex::new(()) })
    }

    pub(crate) fn shared_bytes(&self) -> usize {
        self.shared.iter().map(Range::len).sum()
    }
}
