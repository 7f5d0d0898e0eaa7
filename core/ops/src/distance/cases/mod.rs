//! The conformance cases of `cdist` and `cdist_backward`.

mod direct;
mod products;

use gemcut_runtime::Case;

pub(super) fn forward() -> Vec<Case> {
    [direct::forward(), products::forward()].concat()
}

pub(super) fn backward() -> Vec<Case> {
    [direct::backward(), products::backward()].concat()
}
