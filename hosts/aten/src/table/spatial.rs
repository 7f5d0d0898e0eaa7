//! The overloads of pooling, resampling and padding. Only the common ones in two dimensions may replace PyTorch's kernels.

use crate::adapters::spatial::Form;
use crate::call::{Adaptation, AtenCall, Scratch};
use crate::overload::{Overloads, aten};
use crate::variants::*;

type Adapter = for<'a> fn(Form, &AtenCall<'a>, &'a mut Scratch) -> Adaptation<'a>;

/// ATen's names from the first rank on, with `#` for the rank. Then the op, and the function that reaches it in 2 dimensions.
type Names = (&'static [&'static str], usize, &'static str, Adapter, Option<&'static str>);

const NAMES: [Names; 12] = [
    (&["max_pool#d_with_indices"; 2], 2, "max_pool", Form::pool, Some("nn.functional.max_pool2d")),
    (&["adaptive_max_pool#d"; 2], 2, "adaptive_max_pool", Form::adaptive, None),
    (&["avg_pool#d"; 2], 2, "avg_pool", Form::pool, Some("nn.functional.avg_pool2d")),
    (&["_adaptive_avg_pool#d"; 2], 2, "adaptive_avg_pool", Form::adaptive, None),
    (&["upsample_nearest#d"; 3], 1, "upsample_nearest", Form::upsample, INTERPOLATE),
    (&["_upsample_nearest_exact#d"; 3], 1, "upsample_nearest_exact", Form::upsample, None),
    (
        &["upsample_linear#d", "upsample_bilinear#d", "upsample_trilinear#d"],
        1,
        "upsample_linear",
        Form::upsample,
        INTERPOLATE,
    ),
    (&["upsample_bicubic#d"], 2, "upsample_cubic", Form::bicubic, INTERPOLATE),
    (&["_upsample_bilinear#d_aa"], 2, "upsample_linear_aa", Form::upsample, None),
    (&["_upsample_bicubic#d_aa"], 2, "upsample_cubic_aa", Form::upsample, None),
    (&["reflection_pad#d"; 3], 1, "reflection_pad", Form::pad, None),
    (&["replication_pad#d"; 3], 1, "replication_pad", Form::pad, None),
];
const INTERPOLATE: Option<&str> = Some("nn.functional.interpolate");

pub(super) fn entries() -> Vec<Overloads> {
    let plain = Form { rank: 2, is_backward: false };
    let alone = aten("max_pool2d", FUNCTIONAL)
        .op("max_pool")
        .adapt(move |call, scratch| plain.pool_without_indices(call, scratch));
    let mut all = vec![alone.function("nn.functional.max_pool2d")];
    for (names, first_rank, op, adapter, function) in NAMES {
        for (name, rank) in names.iter().zip(first_rank..) {
            for (suffix, variants) in [("", NO_IN_PLACE), ("_backward", BACKWARD)] {
                let form = Form { rank, is_backward: !suffix.is_empty() };
                let base = (name.replace('#', &rank.to_string()) + suffix).leak();
                let variants = if op == "adaptive_avg_pool" { FUNCTIONAL } else { variants };
                let entry = aten(base, variants)
                    .op([op, suffix].concat().leak())
                    .adapt(move |call, scratch| adapter(form, call, scratch));
                all.push(match function.filter(|_| rank == 2) {
                    Some(function) => entry.function(function),
                    None => entry.own_device_only(),
                });
            }
        }
    }
    all
}
