//! In a plugin: from a [`Backend`] to the tables that its entry symbol returns.

use std::ffi::c_char;
use std::ptr::null;
use std::sync::OnceLock;

use gemcut_abi::*;
use gemcut_heuristics::{KernelSpec, ParamSpec};

use super::exported::{Exported, kept, leak_list, leak_text};
use super::wire::answer;
use crate::call::schema::Heuristics;
use crate::op::backend::{Backend, Override};
use crate::types::error::Result;

/// The body of `gemcut_plugin`.
///
/// # Safety
/// `error` is valid.
pub unsafe fn export(backend: fn() -> Backend, error: *const GemcutSink) -> *const GemcutPlugin {
    let mut table = null();
    // SAFETY: passed on from the caller.
    unsafe { answer(error, || tables(backend()).map(|plugin| table = kept(Box::into_raw(Box::new(plugin))))) };
    table
}

fn tables(backend: Backend) -> Result<GemcutPlugin> {
    let exported: &'static Exported =
        Box::leak(Box::new(Exported { driver: backend.driver, devices: OnceLock::new() }));
    let heuristics = |Heuristics { file, yaml }| {
        Ok(GemcutHeuristics { size: size_of::<GemcutHeuristics>(), file: leak_text(&file)?, yaml: leak_text(&yaml)? })
    };
    Ok(GemcutPlugin {
        size: size_of::<GemcutPlugin>(),
        abi_major: GEMCUT_ABI_MAJOR,
        abi_minor: GEMCUT_ABI_MINOR,
        prelude_version: GEMCUT_PRELUDE_VERSION,
        name: leak_text(&backend.name)?,
        context: std::ptr::from_ref(exported).cast_mut().cast(),
        driver: super::export_driver::leak_table(exported),
        primitives: leak_text(&backend.primitives)?,
        kernels: leak_list(backend.kernels, kernel)?,
        heuristics: leak_list(backend.heuristics, heuristics)?,
        overrides: leak_list(backend.overrides, |entry| implementation(entry, exported))?,
        disabled_ops: leak_texts(&backend.disabled_ops)?,
    })
}

fn leak_texts(texts: &[impl AsRef<str>]) -> Result<*const *const c_char> {
    let list = texts.iter().map(|text| leak_text(text.as_ref())).chain([Ok(null())]).collect::<Result<Vec<_>>>()?;
    Ok(list.leak().as_ptr())
}

fn kernel(spec: KernelSpec) -> Result<GemcutKernelSpec> {
    let param = |ParamSpec { name, legal }| {
        Ok(GemcutParam {
            size: size_of::<GemcutParam>(),
            name: leak_text(&name)?,
            legal_count: legal.len(),
            legal: legal.leak().as_ptr(),
        })
    };
    Ok(GemcutKernelSpec {
        size: size_of::<GemcutKernelSpec>(),
        name: leak_text(&spec.name)?,
        family: leak_text(&spec.family)?,
        inputs: leak_texts(&spec.inputs)?,
        params: leak_list(spec.params, param)?,
    })
}

fn implementation(entry: Override, exported: &'static Exported) -> Result<GemcutOverride> {
    Ok(GemcutOverride {
        size: size_of::<GemcutOverride>(),
        target: leak_text(&entry.target)?,
        name: leak_text(&entry.name)?,
        architecture: entry.architecture.as_deref().map_or(Ok(null()), leak_text)?,
        state: Box::into_raw(Box::<super::export_planner::State>::new((entry, exported))).cast(),
        plan: Some(super::export_planner::plan),
    })
}
