//! The ops that are windows. Their references work from the arguments, and know nothing of windows.

use gemcut_runtime::{ArgKind, Args, Case, Dims, Error, Expected, Inputs, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema, Value};

use super::shapes::{self, Described};
use super::window_cases as cases;

const ZERO: Scalar = Scalar::Int(0);

pub(super) struct Entry {
    name: &'static str,
    summary: &'static str,
    arguments: fn(Schema) -> Schema,
    pub describe: fn(&Args) -> Described,
    element: fn(&Inputs, &[usize]) -> Scalar,
    cases: fn() -> Vec<Case>,
}

pub(super) static ENTRIES: [Entry; 7] = [
    Entry {
        name: "constant_pad_nd",
        summary: "Input with pad elements of value before and after each of its last dimensions, last first",
        arguments: |schema| {
            let schema = schema.arg("input", ArgKind::Tensor).arg("pad", ArgKind::Ints);
            schema.optional("value", ArgKind::Scalar, Value::Int(0))
        },
        describe: shapes::constant_pad_nd,
        element: |inputs, index| {
            let (input, mut own) = (&inputs.tensors[0], Dims::from(index));
            for (i, pair) in own.iter_mut().rev().zip(inputs.args.ints(1).chunks(2)) {
                *i = i.wrapping_sub(pair[0] as usize);
            }
            let is_inside = own.iter().zip(input.layout().shape()).all(|(i, size)| i < size);
            if is_inside { input.at(&own) } else { inputs.scalars[0] }
        },
        cases: cases::constant_pad_nd,
    },
    Entry {
        name: "flip",
        summary: "Input, reversed along each of dims",
        arguments: |schema| schema.arg("input", ArgKind::Tensor).arg("dims", ArgKind::Ints),
        describe: shapes::flip,
        element: |inputs, index| {
            let (input, mut own) = (&inputs.tensors[0], Dims::from(index));
            for dim in inputs.args.ints(1).iter().filter_map(|dim| dim.checked_rem_euclid(index.len() as i64)) {
                own[dim as usize] = input.layout().shape()[dim as usize] - 1 - index[dim as usize];
            }
            input.at(&own)
        },
        cases: cases::flip,
    },
    Entry {
        name: "select_backward",
        summary: "Zeros of input_sizes, in which the slice at index along dim is grad_output",
        arguments: |schema| gradient_arguments(schema).arg("index", ArgKind::Int),
        describe: shapes::select_backward,
        element: |inputs, index| {
            let (dim, mut own) = (inputs.args.int(2).rem_euclid(index.len() as i64) as usize, Dims::from(index));
            let chosen = inputs.args.int(3).rem_euclid(inputs.args.ints(1)[dim]);
            if own.remove(dim) as i64 == chosen { inputs.tensors[0].at(&own) } else { ZERO }
        },
        cases: cases::select_backward,
    },
    Entry {
        name: "slice_backward",
        summary: "Zeros of input_sizes, in which the slice start:end:step along dim is grad_output",
        arguments: |schema| {
            gradient_arguments(schema).arg("start", ArgKind::Int).arg("end", ArgKind::Int).arg("step", ArgKind::Int)
        },
        describe: shapes::slice_backward,
        element: |inputs, index| from_slice(inputs, 0, index, |dim| inputs.args.ints(1)[dim]).unwrap_or(ZERO),
        cases: cases::slice_backward,
    },
    Entry {
        name: "slice_scatter",
        summary: "A copy of input in which the slice start:end:step along dim is src",
        arguments: |schema| {
            (schema.arg("input", ArgKind::Tensor).arg("src", ArgKind::Tensor).in_place(0))
                .optional("dim", ArgKind::Int, Value::Int(0))
                .optional("start", ArgKind::Int, Value::None)
                .optional("end", ArgKind::Int, Value::None)
                .optional("step", ArgKind::Int, Value::Int(1))
        },
        describe: shapes::slice_scatter,
        element: |inputs, index| {
            let input = &inputs.tensors[0];
            from_slice(inputs, 1, index, |dim| input.layout().shape()[dim] as i64).unwrap_or_else(|| input.at(index))
        },
        cases: cases::slice_scatter,
    },
    Entry {
        name: "tril",
        summary: "Each matrix of input, with zeros above a diagonal",
        arguments: triangle_arguments,
        describe: |args| shapes::triangle(args, 1),
        element: |inputs, index| if diagonal(index) <= inputs.args.int(1) { inputs.tensors[0].at(index) } else { ZERO },
        cases: cases::triangle,
    },
    Entry {
        name: "triu",
        summary: "Each matrix of input, with zeros below a diagonal",
        arguments: triangle_arguments,
        describe: |args| shapes::triangle(args, -1),
        element: |inputs, index| if diagonal(index) >= inputs.args.int(1) { inputs.tensors[0].at(index) } else { ZERO },
        cases: cases::triangle,
    },
];

/// The names of the ops that [`Window::new`](super::Window::new) describes.
pub fn window_ops() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.name)
}

pub(super) fn entry(op: &str) -> Result<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.name == op).ok_or_else(|| Error::unsupported("it is not a window"))
}

fn gradient_arguments(schema: Schema) -> Schema {
    schema.arg("grad_output", ArgKind::Tensor).arg("input_sizes", ArgKind::Ints).arg("dim", ArgKind::Int)
}

fn triangle_arguments(schema: Schema) -> Schema {
    schema.arg("input", ArgKind::Tensor).optional("diagonal", ArgKind::Int, Value::Int(0)).in_place(0)
}

fn diagonal(index: &[usize]) -> i64 {
    index[index.len() - 1] as i64 - index[index.len() - 2] as i64
}

/// The element of tensor `source` that lands at `index`, if one does.
fn from_slice(inputs: &Inputs, source: usize, index: &[usize], size: impl Fn(usize) -> i64) -> Option<Scalar> {
    let (args, source, mut own) = (&inputs.args, &inputs.tensors[source], Dims::from(index));
    let (dim, step) = (args.int(2).rem_euclid(index.len() as i64) as usize, args.int(5) as usize);
    let start = if args.has(3) { args.int(3) } else { 0 };
    let past = index[dim].checked_sub(if start < 0 { (start + size(dim)).max(0) } else { start } as usize)?;
    own[dim] = past / step;
    (past % step == 0 && own[dim] < source.layout().shape()[dim]).then(|| source.at(&own))
}

impl Operator for &'static Entry {
    fn schema(&self) -> Schema {
        super::with_kernel(
            (self.arguments)(Schema::new(self.name, "copy", self.summary)),
            "window",
            include_str!("window.yaml"),
        )
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![(self.describe)(args)?.1])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::window_plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let element = self.element;
        Box::new(move |_, index| Expected::exactly(element(inputs, index)))
    }

    fn cases(&self) -> Vec<Case> {
        (self.cases)()
    }
}
