//! The ops that Gemcut cannot compose. Each function reads a checked call, and plans one routine of the chip.
//!
//! FILL IN: one op at a time, put `planner.call` and your SDK's routine in place of `queue` and the loops. Tensors may have
//! any strides, and a planner declines what the chip cannot do with `Error::unsupported`.

mod common;
mod evaluate;
mod indexing;
mod lines;
mod matmul;
mod random;
mod reduce;

use gemcut_plugin::{Planner, Result};

type Plan = fn(&mut Planner<'_>) -> Result<()>;

pub(crate) const ALL: [(&str, Plan); 17] = [
    ("evaluate", evaluate::evaluate),
    ("arange", evaluate::arange),
    ("sum", reduce::reduce),
    ("prod", reduce::reduce),
    ("amax", reduce::reduce),
    ("amin", reduce::reduce),
    ("cumsum", lines::scan),
    ("cumprod", lines::scan),
    ("logcumsumexp", lines::scan),
    ("sort", lines::sort),
    ("searchsorted", lines::searchsorted),
    ("gather", indexing::gather),
    ("scatter", indexing::scatter),
    ("scatter_add", indexing::scatter),
    ("baddbmm", matmul::baddbmm),
    ("randint", random::randint),
    ("randn", random::randn),
];
