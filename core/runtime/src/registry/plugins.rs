//! The plugins that are found rather than asked for. They load only when something that is not built in is wanted,
//! so that a broken one cannot harm a run on a built-in device.

use std::sync::OnceLock;

use super::state::{STATE, change};
use super::warnings::keep_warning;
use crate::types::error::{Error, Result};

/// Set once they have loaded. It has the errors of the files that `GEMCUT_PLUGIN_PATH` names outright.
static NAMED_ERRORS: OnceLock<Vec<Error>> = OnceLock::new();

pub(crate) fn load() {
    NAMED_ERRORS.get_or_init(|| {
        let mut errors = Vec::new();
        for found in crate::plugin::discover() {
            // SAFETY: whoever can set the environment, or write beside our binary, is trusted already.
            match found.file.and_then(|file| change(|state| unsafe { state.add_plugin(&file) })) {
                Err(error) if found.named => errors.push(error.context("GEMCUT_PLUGIN_PATH")),
                outcome => outcome.map(drop).unwrap_or_else(keep_warning),
            }
        }
        errors
    });
}

/// Loads them if no backend is called `name` yet.
pub(crate) fn load_for(name: &str) {
    let is_missing = STATE.read().backend_position(name).is_err();
    if is_missing {
        load();
    }
}

pub(super) fn named_errors() -> &'static [Error] {
    NAMED_ERRORS.get().map_or(&[], Vec::as_slice)
}

/// Fails if a file that `GEMCUT_PLUGIN_PATH` names outright was tried and did not load.
pub fn check_named_plugins() -> Result<()> {
    named_errors().first().cloned().map_or(Ok(()), Err)
}
