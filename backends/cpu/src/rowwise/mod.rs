//! The rowwise family.

use gemcut_runtime::Backend;

pub(crate) fn add(backend: Backend) -> Backend {
    backend
}
