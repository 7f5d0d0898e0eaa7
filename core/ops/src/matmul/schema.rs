//! An entry of the table, as an op.

use gemcut_runtime::{Args, Case, Dims, Error, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, broadcast_shapes};

use super::call::{AddmmArgs, MmArgs, Operands};
use super::table::Entry;
use super::{cases, compose, plan, reference, units};
use crate::common::require_float;

impl Operator for &'static Entry {
    fn schema(&self) -> Schema {
        // An override of the family `matmul` would not know of an epilogue.
        let schema = match self.epilogue {
            Some(op) => Schema::new(self.name, "epilogue", self.summary).composed_of(&["copy_", "addmm", op]),
            None if self.name == "baddbmm" => Schema::new(self.name, "matmul", self.summary),
            None => Schema::new(self.name, "matmul", self.summary).composed_of(&["baddbmm"]),
        };
        let mut schema =
            if self.adds() { schema.takes::<AddmmArgs>().updates("addend", "out") } else { schema.takes::<MmArgs>() };
        // Each op has its own names for the same arguments.
        for (arg, name) in schema.args.iter_mut().zip(self.tensors) {
            arg.name = name;
        }
        let kernel = KernelSpec::new("matmul", "matmul", &["BATCH", "M", "N", "K", "ALONG", "VEC"])
            .param("TILED", &[0, 1])
            .pow2_param("SPLITS", 1, 256)
            .pow2_param("TILE", 16, 128)
            .pow2_param("OWN", 2, 8)
            .pow2_param("LANES", 1, 256)
            .pow2_param("ITEMS", 1, 8);
        schema
            .kernel(kernel)
            .kernel(units::kernel_spec())
            .heuristics("core/ops/src/matmul/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let Operands { left, right, addend, .. } = Operands::new(self, args);
        let dtype = left.dtype();
        require_float(left.name, dtype)?;
        if let Some(other) = addend.into_iter().chain([right]).find(|tensor| tensor.dtype() != dtype) {
            let problem = format!("must be {dtype}, as `{}` is, got {}", left.name, other.dtype());
            return Err(Error::invalid(other.name, problem));
        }
        for (factor, rank) in [left, right].into_iter().zip(self.ranks) {
            if factor.rank() != rank {
                return Err(Error::invalid(
                    factor.name,
                    format!("must be {rank}-d, got the shape {:?}", factor.shape()),
                ));
            }
        }
        let batches = &left.shape()[..usize::from(left.rank() == 3)];
        let (kept, depth) = left.shape().split_at(left.rank() - 1);
        let start = [batches, depth].concat();
        let Some(columns) = right.shape().strip_prefix(&start[..]) else {
            let [first, second] = [left.shape(), right.shape()];
            let problem = format!("must have a shape that starts {start:?}, to multiply {first:?}, got {second:?}");
            return Err(Error::invalid(right.name, problem));
        };
        let shape: Dims = kept.iter().chain(columns).copied().collect();
        if let Some(addend) = addend.filter(|addend| broadcast_shapes(addend.shape(), &shape).as_ref() != Some(&shape))
        {
            return Err(Error::invalid(addend.name, format!("must broadcast to {shape:?}, got {:?}", addend.shape())));
        }
        Ok(vec![Layout::contiguous("out", dtype, &shape)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        match self.epilogue {
            Some(epilogue) => compose::with_epilogue(planner, epilogue),
            None => compose::product(planner),
        }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(self, inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(self)
    }
}
