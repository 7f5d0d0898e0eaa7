//! The ops that are windows.

use gemcut_runtime::{Args, Case, Error, Inputs, Planner, Result, Scalar, Schema};

use super::call::args::{FlipArgs, PadArgs, SelectBackwardArgs, SliceBackwardArgs, SliceScatterArgs, TriangleArgs};
use super::call::window::Window;
use super::call::window_ops::{self, Described};
use super::cases::window as cases;
use super::reference;

pub(super) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    pub arguments: fn(Schema) -> Schema,
    pub describe: fn(&Args) -> Described<'_>,
    pub element: fn(&Inputs, &[usize]) -> Scalar,
    pub cases: fn() -> Vec<Case>,
}

pub(super) static ENTRIES: &[Entry] = &[
    Entry {
        name: "constant_pad_nd",
        summary: "Input with pad elements of value before and after each of its last dimensions, last first",
        arguments: Schema::takes::<PadArgs>,
        describe: window_ops::constant_pad_nd,
        element: reference::constant_pad_nd,
        cases: cases::constant_pad_nd,
    },
    Entry {
        name: "flip",
        summary: "Input, reversed along each of dims",
        arguments: Schema::takes::<FlipArgs>,
        describe: window_ops::flip,
        element: reference::flip,
        cases: cases::flip,
    },
    Entry {
        name: "select_backward",
        summary: "Zeros of input_sizes, in which the slice at index along dim is grad_output",
        arguments: Schema::takes::<SelectBackwardArgs>,
        describe: window_ops::select_backward,
        element: reference::select_backward,
        cases: cases::select_backward,
    },
    Entry {
        name: "slice_backward",
        summary: "Zeros of input_sizes, in which the slice start:end:step along dim is grad_output",
        arguments: Schema::takes::<SliceBackwardArgs>,
        describe: window_ops::slice_backward,
        element: reference::slice_backward,
        cases: cases::slice_backward,
    },
    Entry {
        name: "slice_scatter",
        summary: "A copy of input in which the slice start:end:step along dim is src",
        arguments: |schema| schema.takes::<SliceScatterArgs>().updates("input", "out"),
        describe: window_ops::slice_scatter,
        element: reference::slice_scatter,
        cases: cases::slice_scatter,
    },
    Entry {
        name: "tril",
        summary: "Each matrix of input, with zeros above a diagonal",
        arguments: |schema| schema.takes::<TriangleArgs>().updates("input", "out"),
        describe: |args| window_ops::triangle(args, 1),
        element: |inputs, index| reference::triangle(inputs, index, i64::le),
        cases: cases::triangle,
    },
    Entry {
        name: "triu",
        summary: "Each matrix of input, with zeros below a diagonal",
        arguments: |schema| schema.takes::<TriangleArgs>().updates("input", "out"),
        describe: |args| window_ops::triangle(args, -1),
        element: |inputs, index| reference::triangle(inputs, index, i64::ge),
        cases: cases::triangle,
    },
];

/// The names of the ops that [`Window::new`] describes.
pub fn window_ops() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.name)
}

impl<'a> Window<'a> {
    /// For a call of one of [`window_ops`].
    pub fn new(planner: &Planner<'a>) -> Result<Self> {
        let entry = ENTRIES.iter().find(|entry| entry.name == planner.op);
        let entry = entry.ok_or_else(|| Error::unsupported("it is not a window"))?;
        let (window, _) = (entry.describe)(planner.args)?;
        Ok(window.in_memory_order(&planner.outputs[0]))
    }
}
