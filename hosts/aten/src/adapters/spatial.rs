//! The adapters of pooling, resampling and padding. ATen has an overload for each `rank`, where an op takes any.

use gemcut_ops::common::strides::inherited;
use gemcut_runtime::{Dims, Layout, Value};

use super::common::{has_memory_format, layout_of, tensors};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

/// What the adapters know of an overload.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub rank: usize,
    pub is_backward: bool,
}

impl Form {
    /// The position of the forward call's input, and then of its first setting.
    fn positions(self) -> [usize; 2] {
        [0, 1].map(|position| position + usize::from(self.is_backward))
    }

    fn check(self, call: &AtenCall<'_>, list: &[i64], length: usize) -> Result<(), Decline> {
        if list.len() != length {
            return Err(Invalid("a list has the wrong length"));
        }
        let is_plain =
            |view| Ok(has_memory_format(view)? && view.shape.len() == self.rank + 2 && view.dtype.is_float());
        match call.on_own_device
            || tensors(call.args).next().map_or(Ok(false), is_plain)?
                && call.tensor(1).ok().as_ref().map_or(Ok(true), is_plain)?
        {
            true => Ok(()),
            false => Err(Unsupported("a tensor is empty, holds integers, has no batch or has no memory format")),
        }
    }

    fn list<'a>(self, call: &AtenCall<'a>, position: usize) -> Result<&'a [i64], Decline> {
        if let Value::Ints(list) = call.args[position] { Ok(list) } else { Err(Unsupported("a setting is not a list")) }
    }

    pub(crate) fn pool<'a>(self, call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
        let position = self.positions()[1];
        let kernel = self.list(call, position)?;
        scratch.ints.extend(kernel.iter().copied().cycle().take(if kernel.len() == 1 {
            self.rank
        } else {
            kernel.len()
        }));
        self.check(call, &scratch.ints, self.rank)?;
        let mut adapted = Adapted::new(call.args);
        adapted.args[position] = Value::Ints(&scratch.ints);
        Ok(adapted)
    }

    pub(crate) fn pool_without_indices<'a>(self, call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
        let mut adapted = self.pool(call, scratch)?;
        adapted.args.push(Value::Bool(false));
        Ok(adapted)
    }

    /// A gradient is not told the size, which is its own.
    pub(crate) fn adaptive<'a>(self, call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
        let mut adapted = Adapted::new(call.args);
        if !self.is_backward {
            return self.check(call, self.list(call, 1)?, self.rank).map(|()| adapted);
        }
        let shape = call.tensor(0)?.shape;
        scratch.ints.extend(shape[shape.len().saturating_sub(self.rank)..].iter().map(|&size| size as i64));
        adapted.args.insert(2, Value::Ints(&scratch.ints));
        self.check(call, &scratch.ints, self.rank).map(|()| adapted)
    }

    pub(crate) fn pad<'a>(self, call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
        self.check(call, self.list(call, self.positions()[1])?, 2 * self.rank).map(|()| Adapted::new(call.args))
    }

    /// A gradient has the memory format of `grad_output`.
    pub(crate) fn upsample<'a>(self, call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
        self.resize(call, scratch, false)
    }

    /// PyTorch's own devices make its gradient row-major.
    pub(crate) fn bicubic<'a>(self, call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
        self.resize(call, scratch, !call.on_own_device)
    }

    /// A gradient is given the input's size.
    fn resize<'a>(self, call: &AtenCall<'a>, scratch: &'a mut Scratch, is_row_major: bool) -> Adaptation<'a> {
        let (first, size) = (call.tensor(0)?, self.list(call, 1)?);
        self.check(call, size, self.rank)?;
        let (mut adapted, mut input) = (Adapted::new(&call.args[..1]), first);
        if self.is_backward {
            scratch.shape = self.list(call, 2)?.iter().map(|&size| size as usize).collect::<Dims>();
            let layout = match is_row_major {
                true => Layout::contiguous("input_size", first.dtype, &scratch.shape),
                false => inherited("input_size", first.dtype, &scratch.shape, [&layout_of(&first)?].into_iter()),
            };
            scratch.strides = layout.or(Err(Invalid("a size is negative, or too large")))?.strides().into();
            input = call.pattern(first.dtype, &scratch.shape, &scratch.strides);
            adapted.args.push(Value::Tensor(input));
        }
        if input.shape.len() != self.rank + 2 {
            return Err(Invalid("the input has the wrong rank"));
        }
        let scales = &call.args[call.args.len() - self.rank..];
        let is_special = |((scale, &old), &new): ((&Value<'_>, &usize), &i64)| matches!(*scale, Value::Float(scale) if [1.0, 2.0].iter().any(|&by| new as f64 == by * old as f64 && scale != by));
        if !call.on_own_device && scales.iter().zip(&input.shape[2..]).zip(size).any(is_special) {
            return Err(Unsupported("PyTorch's kernels differ on a scale that rounds to the same size, or twice it"));
        }
        let align_corners = call.args.iter().find(|arg| matches!(arg, Value::Bool(_))).copied();
        adapted.args.extend([Value::Ints(size), align_corners.unwrap_or(Value::None)]);
        adapted.args.extend(std::iter::repeat_n(Value::None, 3 - self.rank).chain(scales.iter().copied()));
        Ok(adapted)
    }
}
