//! The ops' schemas and shape rules.

use gemcut_runtime::{Args, Case, DType, Dims, Error, Expected, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, wrap_dim};

use super::call::args::{ArangeArgs, CatArgs, SelectScatterArgs};
use super::call::cat::is_shaped;
use super::call::select_scatter::{slice_of, without};
use super::call::window_ops::require_slice;
use super::table::Entry;
use super::{cases, compose, plan, reference};
use crate::common::strides::inherited;

/// With the family's kernels, all of which `defaults.yaml` names.
fn schema(name: &'static str, summary: &'static str) -> Schema {
    let kernel = |name, max_items| {
        KernelSpec::new(name, "copy", &["N"]).pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, max_items)
    };
    Schema::new(name, "copy", summary)
        .kernel(kernel("arange", 4))
        .kernel(kernel("cat", 4))
        .kernel(kernel("select_scatter", 8))
        .kernel(kernel("window", 4))
        .heuristics("core/ops/src/copy/defaults.yaml", include_str!("defaults.yaml"))
}

pub(super) struct Arange;

/// The arguments arrive as f64, in which the length of a range of integers is exact up to this.
const LARGEST_INTEGER: f64 = (1u64 << 52) as f64;

impl Operator for Arange {
    fn schema(&self) -> Schema {
        schema("arange", "The numbers from start, step apart, that come before end").takes::<ArangeArgs>()
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let ArangeArgs { start, end, step, dtype } = args.read();
        let (is_valid, wanted): (fn(f64) -> bool, _) = match dtype {
            DType::Bool => return Err(Error::invalid("dtype", "must not be bool")),
            DType::F64 => (f64::is_finite, "finite"),
            _ if dtype.is_float() => (|value| value.abs() <= f32::MAX.into(), "finite in f32"),
            _ => (|value| value.fract() == 0.0 && value.abs() <= LARGEST_INTEGER, "an integer within 2^52"),
        };
        let named = [("start", start), ("end", end), ("step", step)];
        if let Some((name, value)) = named.into_iter().find(|&(_, value)| !is_valid(value)) {
            return Err(Error::invalid(name, format!("must be {wanted} for {dtype}, got {value:?}")));
        }
        if !(step > 0.0 && end >= start || step < 0.0 && end <= start) {
            return Err(Error::invalid("step", format!("must lead from {start:?} towards {end:?}, got {step:?}")));
        }
        Ok(vec![Layout::contiguous("end", dtype, &[((end - start) / step).ceil() as usize])?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::arange(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, index| reference::arange(inputs, index))
    }

    fn cases(&self) -> Vec<Case> {
        cases::arange()
    }
}

pub(super) struct Cat;

impl Operator for Cat {
    fn schema(&self) -> Schema {
        schema("cat", "The tensors one after another along dim, in their promoted dtype")
            .takes::<CatArgs>()
            .composed_of(&["copy_"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let CatArgs { dim, tensors } = args.read();
        if let Some(number) = tensors.iter().position(|tensor| tensor.rank() == 0) {
            return Err(Error::invalid("tensors", format!("must have dimensions, but tensor {number} is 0-d")));
        }
        let first = tensors.iter().find(is_shaped).unwrap_or(tensors.first()).layout.shape();
        let dim = wrap_dim("dim", dim, first.len())?;
        let mut shape = Dims::from(first);
        shape[dim] = 0;
        for own in tensors.iter().filter(is_shaped).map(|tensor| tensor.layout.shape()) {
            if own.len() != first.len() || (0..own.len()).any(|other| other != dim && own[other] != first[other]) {
                let problem = format!("must have one shape except in dimension {dim}, got {first:?} and {own:?}");
                return Err(Error::invalid("tensors", problem));
            }
            shape[dim] = shape[dim].saturating_add(own[dim]);
        }
        let dtype = tensors.iter().map(|tensor| tensor.dtype()).fold(DType::Bool, DType::promote);
        Ok(vec![inherited("tensors", dtype, &shape, tensors.iter().map(|tensor| tensor.layout))?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::cat(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::cat(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, index| Expected::exactly(reference::cat(inputs, index)))
    }

    fn cases(&self) -> Vec<Case> {
        cases::cat()
    }
}

pub(super) struct SelectScatter;

impl Operator for SelectScatter {
    fn schema(&self) -> Schema {
        schema("select_scatter", "A copy of input in which the slice at index along dim is src")
            .takes::<SelectScatterArgs>()
            .composed_of(&["copy_"])
            .updates("input", "out")
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let SelectScatterArgs { input, src, .. } = args.read();
        let (dim, _) = slice_of(args)?;
        require_slice(src, &without(input.shape(), dim))?;
        Ok(vec![input.densified("out")?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::select_scatter(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::select_scatter(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, index| Expected::exactly(reference::select_scatter(inputs, index)))
    }

    fn cases(&self) -> Vec<Case> {
        cases::select_scatter()
    }
}

impl Operator for &'static Entry {
    fn schema(&self) -> Schema {
        (self.arguments)(schema(self.name, self.summary)).composed_of(compose::WINDOW_PARTS)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![(self.describe)(args)?.1])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::window(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::window(planner, (self.describe)(planner.args)?.0)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let element = self.element;
        Box::new(move |_, index| Expected::exactly(element(inputs, index)))
    }

    fn cases(&self) -> Vec<Case> {
        (self.cases)()
    }
}
