//! The registry's contents, and the checks on what goes in. A refused entry leaves no trace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use gemcut_heuristics::{KernelSpec, Layer, did_you_mean};
use parking_lot::RwLock;

use super::layers::{self, Stack};
use super::overrides::{self, Author, Bound};
use super::warnings::keep_warning;
use crate::call::schema::Heuristics;
use crate::call::schema::Schema;
use crate::device::handle::{BackendEntry, Device};
use crate::device::per_device::PerDevice;
use crate::op::backend::{Backend, BuiltinBackend, Override};
use crate::op::operator::{BuiltinOps, Op, OpEntry, Operator};
use crate::types::error::{Error, ErrorKind, Result};

type Kernels = Arc<Vec<KernelSpec>>;

pub(super) struct Registered {
    pub entry: &'static BackendEntry,
    layers: Vec<Arc<Layer>>,
    overrides: Vec<Bound>,
}

#[derive(Default)]
pub(super) struct State {
    pub ops: BTreeMap<&'static str, Op>,
    pub backends: Vec<Registered>,
    /// Each plugin's file, and its backend's name.
    plugins: BTreeMap<PathBuf, &'static str>,
    pub kernels: Kernels,
    default_files: Vec<Heuristics>,
    default_layers: Vec<Arc<Layer>>,
    user_files: Vec<Heuristics>,
    user_layers: Vec<Arc<Layer>>,
}

pub(super) static STATE: LazyLock<RwLock<State>> = LazyLock::new(|| {
    let mut state = State::default();
    for operator in inventory::iter::<BuiltinOps>().flat_map(|ops| ops.0()) {
        state.add_op(operator.schema(), operator, true).map(drop).unwrap_or_else(keep_warning);
    }
    // `inventory` promises no order.
    let mut backends: Vec<_> = inventory::iter::<BuiltinBackend>().map(|backend| backend.0()).collect();
    backends.sort_by(|a, b| a.name.cmp(&b.name));
    for backend in backends {
        state.add_backend(backend, Author::Program).map(drop).unwrap_or_else(keep_warning);
    }
    RwLock::new(state)
});

/// Part of every plan's key, so that no plan outlives a change that could have altered it.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Rises with every change to the registry.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

pub(super) fn change<T>(edit: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    let outcome = edit(&mut STATE.write())?;
    GENERATION.fetch_add(1, Ordering::Release);
    Ok(outcome)
}

/// Those that are loaded.
pub(crate) fn backends() -> Vec<&'static BackendEntry> {
    STATE.read().backends.iter().map(|backend| backend.entry).collect()
}

/// Names reach C++ source, file names and command lines, so they are kept to what is safe in all three.
fn check_name(what: &str, name: &str) -> Result<()> {
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    if name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(legal) {
        return Ok(());
    }
    let rule = "must start with a lower-case letter and hold at most 64 of a-z, 0-9 and _";
    Err(Error::registration(format!("the {what} name {name:?} {rule}")))
}

fn taken(what: &str, name: &str) -> Error {
    Error::registration(format!("the {what} name {name:?} is already registered"))
}

impl State {
    pub(super) fn add_op(&mut self, schema: Schema, operator: Box<dyn Operator>, is_built_in: bool) -> Result<Op> {
        check_name("op", schema.name)?;
        if schema.args.iter().rev().skip(schema.arg_lists).any(|spec| spec.kind.is_list()) {
            return Err(Error::registration(format!("the lists of tensors of {} must come last", schema.name)));
        }
        if self.ops.contains_key(schema.name) {
            return Err(taken("op", schema.name));
        }
        // The ops of a family declare the same kernels and files.
        let kernels: Vec<_> = schema.kernels.iter().filter(|kernel| !self.kernels.contains(kernel)).cloned().collect();
        let is_new = |file: &&Heuristics| !kernels.is_empty() || !self.default_files.contains(file);
        let files: Vec<_> = schema.heuristics.iter().filter(is_new).cloned().collect();
        let (kernels, layers) = self.with_kernels(&kernels, &files)?;
        self.default_files.extend(files);
        self.kernels = kernels;
        self.default_layers.extend(layers);
        let op = Op(Box::leak(Box::new(OpEntry { schema, operator, is_built_in })));
        self.ops.insert(op.name(), op);
        Ok(op)
    }

    pub(super) fn check_backend_name(&self, name: &str) -> Result<()> {
        check_name("backend", name)?;
        if self.backend_position(name).is_ok() { Err(taken("backend", name)) } else { Ok(()) }
    }

    /// # Safety
    /// `file` is trusted.
    pub(super) unsafe fn add_plugin(&mut self, file: &Path) -> Result<&'static str> {
        let mut add = || {
            // An absolute path keeps the system's loader from searching.
            let file = file.canonicalize().map_err(|error| Error::registration(error.to_string()))?;
            if let Some(name) = self.plugins.get(&file) {
                return Ok(*name);
            }
            let kernels: Vec<_> = self.kernels.iter().map(|kernel| &*kernel.name).collect();
            // SAFETY: passed on from the caller.
            let backend = unsafe { crate::plugin::import(&file, &overrides::targets(&self.all_ops()), &kernels) }?;
            let name = self.add_backend(backend, Author::Plugin)?;
            Ok(*self.plugins.entry(file).or_insert(name))
        };
        add().map_err(|error: Error| Error::registration(format!("plugin {}: {error}", file.display())))
    }

    pub(super) fn add_backend(&mut self, backend: Backend, author: Author) -> Result<&'static str> {
        let Backend { name, driver, primitives, architectures, kernels, heuristics, overrides, disabled_ops } = backend;
        self.check_backend_name(&name)?;
        if let Some(unknown) = disabled_ops.iter().find(|name| !self.ops.contains_key(name.as_str())) {
            let hint = did_you_mean(unknown, self.ops.keys().copied());
            return Err(Error::registration(format!("it turns off {unknown:?}, which is no op{hint}")));
        }
        let ops = self.all_ops();
        let overrides = overrides.into_iter().map(|entry| Bound::new(entry, author, &ops)).collect::<Result<_>>()?;
        let (kernels, layers) = self.with_kernels(&kernels, &heuristics)?;
        // The user's rules for a family reach the new kernels too, whichever was loaded first.
        self.user_layers = layers::parse(&self.user_files, &kernels)?;
        self.kernels = kernels;
        let entry = BackendEntry { name, driver, primitives, architectures, disabled_ops, devices: OnceLock::new() };
        let entry: &'static BackendEntry = Box::leak(Box::new(entry));
        self.backends.push(Registered { entry, layers, overrides });
        Ok(&entry.name)
    }

    pub(super) fn add_override(&mut self, backend: &str, implementation: Override) -> Result<()> {
        let bound = Bound::new(implementation, Author::Program, &self.all_ops())?;
        let position = self.backend_position(backend)?;
        self.backends[position].overrides.push(bound);
        Ok(())
    }

    pub(super) fn add_user_layers(&mut self, files: &[Heuristics]) -> Result<Vec<Arc<Layer>>> {
        let layers = layers::parse(files, &self.kernels)?;
        self.user_files.extend_from_slice(files);
        self.user_layers.extend_from_slice(&layers);
        Ok(layers)
    }

    /// The catalog as it would be with `added`, and `files` read against that.
    fn with_kernels(&self, added: &[KernelSpec], files: &[Heuristics]) -> Result<(Kernels, Vec<Arc<Layer>>)> {
        let mut kernels = self.kernels.clone();
        for kernel in added {
            check_name("kernel", &kernel.name)?;
            if kernels.iter().any(|known| known.name == kernel.name) {
                return Err(taken("kernel", &kernel.name));
            }
            if let Some(param) =
                kernel.params.iter().find(|param| param.legal.iter().min().is_none_or(|&least| least < 0))
            {
                let problem =
                    format!("{:?} of {} needs legal values, and none may be negative", param.name, kernel.name);
                return Err(Error::registration(problem));
            }
            Arc::make_mut(&mut kernels).push(kernel.clone());
        }
        let layers = layers::parse(files, &kernels)?;
        Ok((kernels, layers))
    }

    pub(super) fn all_ops(&self) -> Vec<Op> {
        self.ops.values().copied().collect()
    }

    pub(super) fn backend_position(&self, name: &str) -> Result<usize> {
        let names = || self.backends.iter().map(|backend| &*backend.entry.name);
        let unknown = || Error::new(ErrorKind::NotFound, format!("no backend {name:?}{}", did_you_mean(name, names())));
        names().position(|known| known == name).ok_or_else(unknown)
    }

    fn backend_of(&self, device: Device) -> impl Iterator<Item = &Registered> + Clone {
        self.backends.iter().filter(move |backend| std::ptr::eq(backend.entry, device.0.backend))
    }

    pub(super) fn overrides(&self, op: Op, device: Device) -> Vec<Override> {
        self.backend_of(device).flat_map(|backend| overrides::select(&backend.overrides, op, device)).collect()
    }

    /// The layers that `device` has, lowest first, whether or not their selectors admit it.
    pub(super) fn layers(&self, device: Device) -> impl Iterator<Item = (&'static str, &Arc<Layer>)> {
        let own = self.backend_of(device).flat_map(|backend| &backend.layers);
        static TUNED: PerDevice<Option<Arc<Layer>>> = PerDevice::new();
        let tuned = TUNED.get_or_init(device, || layers::read_tuned(device, &self.kernels));
        (self.default_layers.iter().map(|layer| ("default", layer)))
            .chain(own.clone().filter(|layer| layer.arch.is_empty()).map(|layer| ("vendor", layer)))
            .chain(own.filter(|layer| !layer.arch.is_empty()).map(|layer| ("architecture", layer)))
            .chain(tuned.iter().map(|layer| (layers::TUNED, layer)))
            .chain(self.user_layers.iter().map(|layer| (layers::USER, layer)))
    }

    pub(super) fn stack(&self, device: Device) -> Stack {
        let layers =
            self.layers(device).filter(|(_, layer)| layer.applies_to(device.backend(), &device.info().architecture));
        Stack { kernels: self.kernels.clone(), layers: layers.map(|(level, layer)| (level, layer.clone())).collect() }
    }
}
