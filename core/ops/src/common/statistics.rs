//! For compositions: reductions that keep their dimensions, and moments that neither overflow nor cancel.

use gemcut_runtime::{Dims, Planner, Result, TensorRef};

use super::compose::copied;
use super::formula::map;

/// The dimensions that are reduced, which may be none.
pub(crate) struct Over(pub Dims<i64>);

/// `(x / scale - centre) - rest` is an element's deviation from the mean, in units of `scale`.
pub(crate) struct Moments {
    pub scale: TensorRef,
    pub centre: TensorRef,
    pub rest: TensorRef,
    /// The sum of the squares of those deviations.
    pub squares: TensorRef,
}

impl Over {
    pub(crate) fn dims(dims: impl IntoIterator<Item = usize>) -> Self {
        Self(dims.into_iter().map(|dim| dim as i64).collect())
    }

    /// The elements behind each result.
    pub(crate) fn count(&self, x: &TensorRef) -> usize {
        self.0.iter().map(|&dim| x.layout().shape()[dim as usize]).product()
    }

    /// Calls the reduction `op`. Of no elements, an extreme is 0.
    ///
    /// # Safety
    /// Earlier steps have written `x`, here and below.
    pub(crate) unsafe fn reduce(&self, planner: &mut Planner<'_>, op: &str, x: &TensorRef) -> Result<TensorRef> {
        if self.0.is_empty() {
            // SAFETY: passed on from the caller, who may then overwrite `x`.
            return unsafe { copied(planner, x, x.layout().dtype()) };
        }
        let op = if self.count(x) == 0 { "sum" } else { op };
        // SAFETY: passed on from the caller.
        unsafe { planner.op(op, &[x.into(), self.0[..].into(), true.into()], &[]) }.map(|mut all| all.swap_remove(0))
    }

    /// # Safety
    /// As above.
    pub(crate) unsafe fn sum(&self, planner: &mut Planner<'_>, x: &TensorRef) -> Result<TensorRef> {
        // SAFETY: passed on from the caller.
        unsafe { self.reduce(planner, "sum", x) }
    }

    /// A power of two near the largest magnitude, or near `least` if that is larger. It is 1 if there is no such number.
    ///
    /// # Safety
    /// As above.
    pub(crate) unsafe fn scale(&self, planner: &mut Planner<'_>, x: &TensorRef, least: f64) -> Result<TensorRef> {
        const SCALE: &str = "let size = maximum(maximum(high, -low), least); let power = exp2(floor(log2(size)) - 1.0);
            select(size > 0.0 && size < INF, select(power > 0.0, power, size), 1.0)";
        // SAFETY: passed on from the caller.
        unsafe {
            let (high, low) = (self.reduce(planner, "amax", x)?, self.reduce(planner, "amin", x)?);
            map!(planner, SCALE, high, low, least)
        }
    }

    /// # Safety
    /// As above.
    pub(crate) unsafe fn moments(&self, planner: &mut Planner<'_>, x: &TensorRef, least: f64) -> Result<Moments> {
        let count = self.count(x) as f64;
        // SAFETY: passed on from the caller.
        unsafe {
            let scale = self.scale(planner, x, least)?;
            // From the first element, so that equal ones deviate by exactly 0.
            let first = match count {
                0.0 => scale.clone(),
                _ => self.0.iter().try_fold(x.clone(), |x, &dim| x.narrow(dim as usize, 0..1))?,
            };
            let terms = map!(planner, "x / scale - first / scale", x, scale, first)?;
            let total = self.sum(planner, &terms)?;
            let centre = map!(planner, "first / scale + total / count", first, scale, total, count)?;
            map!(planner, "x / scale - centre", x, scale, centre => &terms)?;
            let total = self.sum(planner, &terms)?;
            let rest = map!(planner, "total / count", total, count)?;
            map!(planner, "(terms - rest) * (terms - rest)", terms, rest => &terms)?;
            Ok(Moments { squares: self.sum(planner, &terms)?, scale, centre, rest })
        }
    }
}
