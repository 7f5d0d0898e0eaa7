//! Which tensors of a call share memory. An output may overlap nothing but the argument that it updates.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use crate::call::schema::Schema;
use crate::call::value::{Value, View};
use crate::types::error::{Error, Result};
use crate::types::layout::extent;

/// Whether an output starts where an argument that it may update does.
#[inline]
pub(crate) fn is_in_place(schema: &Schema, values: &[Value<'_>], outputs: &[View<'_>]) -> bool {
    outputs.iter().enumerate().any(|(position, output)| {
        let starts_there = |arg| matches!(values.get(arg), Some(Value::Tensor(view)) if view.data == output.data);
        schema.updated_by(position).any(starts_there)
    })
}

pub(crate) fn check_no_overlap(schema: &Schema, values: &[Value<'_>], outputs: &[View<'_>]) -> Result<()> {
    let Some((output, other)) = illegal_overlap(schema, values, outputs) else { return Ok(()) };
    let other = match other {
        Other::Output(position) => schema.output_name(position),
        Other::Argument(position) => Cow::from(schema.arg_at(position).map_or("an argument", |spec| spec.name)),
    };
    Err(Error::invalid(&schema.output_name(output), format!("must not share memory with `{other}`")))
}

pub(crate) enum Other {
    Argument(usize),
    Output(usize),
}

fn bytes(view: &View<'_>) -> Range<usize> {
    let extent = extent(view.dtype, view.shape, view.strides);
    view.data.addr().wrapping_add_signed(extent.start)..view.data.addr().wrapping_add_signed(extent.end)
}

/// The position of an output, and another tensor whose bytes it reaches into. Lists are long, so it sorts the outputs.
pub(crate) fn illegal_overlap(schema: &Schema, values: &[Value<'_>], outputs: &[View<'_>]) -> Option<(usize, Other)> {
    let mut written = SmallVec::<[(Range<usize>, usize); 4]>::new();
    for (position, output) in outputs.iter().enumerate() {
        let range = bytes(output);
        if !range.is_empty() {
            written.push((range, position));
        }
    }
    if written.is_empty() {
        return None;
    }
    written.sort_unstable_by_key(|(range, _)| range.start);
    if let Some([(_, a), (_, b)]) = written.windows(2).find(|pair| pair[1].0.start < pair[0].0.end) {
        return Some((*a.max(b), Other::Output(*a.min(b))));
    }
    values.iter().enumerate().find_map(|(arg, value)| {
        let Value::Tensor(input) = value else { return None };
        let read = bytes(input);
        let (range, position) = written.get(written.partition_point(|(range, _)| range.end <= read.start))?;
        let is_updated = || is_same(input, &outputs[*position]) && schema.updated_by(*position).any(|own| own == arg);
        (!read.is_empty() && range.start < read.end && !is_updated()).then_some((*position, Other::Argument(arg)))
    })
}

fn is_same(a: &View<'_>, b: &View<'_>) -> bool {
    (a.data, a.dtype, a.shape, a.strides) == (b.data, b.dtype, b.shape, b.strides)
}
