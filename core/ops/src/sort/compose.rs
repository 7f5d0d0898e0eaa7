//! `topk` as the start of a sort.

use gemcut_runtime::{Planner, Result};

use super::call::Selection;
use crate::common::compose::copy;
use crate::common::slices::for_slices;

pub(super) fn topk(planner: &mut Planner<'_>) -> Result<()> {
    let Selection { input, dim, descending, .. } = Selection::new("topk", planner.args)?;
    let others = (0..input.rank()).filter(|&other| other as i64 != dim.rem_euclid(input.rank() as i64));
    // SAFETY: the sort reads an argument, and the copies what it wrote.
    for_slices(planner, input.shape(), others, |planner, slice| unsafe {
        let lines = slice.of(&planner.input(input.position))?;
        let sorted = planner.op("sort", &[(&lines).into(), dim.into(), descending.into()], &[])?;
        for (output, sorted) in sorted.iter().enumerate() {
            let out = slice.of(&planner.output(output))?;
            copy(planner, &sorted.as_strided(out.layout().shape(), sorted.layout().strides(), 0)?, &out)?;
        }
        Ok(())
    })
}
