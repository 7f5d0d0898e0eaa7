//! `topk` as the start of a sort.

use gemcut_runtime::{Planner, Result};

use super::call::Selection;
use crate::common::compose::copy;

pub(super) fn topk(planner: &mut Planner<'_>) -> Result<()> {
    let Selection { input, dim, descending, .. } = Selection::new("topk", planner.args)?;
    // SAFETY: the sort reads an argument, and the copies what it wrote.
    unsafe {
        let sorted =
            planner.op("sort", &[(&planner.input(input.position)).into(), dim.into(), descending.into()], &[])?;
        for (output, sorted) in sorted.iter().enumerate() {
            let out = planner.output(output);
            copy(planner, &sorted.as_strided(out.layout().shape(), sorted.layout().strides(), 0)?, &out)?;
        }
    }
    Ok(())
}
