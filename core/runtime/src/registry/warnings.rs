//! The problems that stop nothing else.

use parking_lot::Mutex;

use crate::types::error::Error;

pub(super) static WARNINGS: Mutex<Vec<Error>> = Mutex::new(Vec::new());

/// Logs it, and keeps it for `doctor`.
pub(crate) fn keep_warning(error: Error) {
    log::warn!("{error}");
    WARNINGS.lock().push(error);
}
