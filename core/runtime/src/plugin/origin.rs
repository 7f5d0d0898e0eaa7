//! In the host: naming the plugin that an error came from.

use std::sync::Arc;

use gemcut_abi::{GemcutSink, GemcutStatus};

use super::wire;
use crate::types::error::{Error, ErrorKind, Result};

/// A plugin's file name, which goes before each of its errors.
#[derive(Clone)]
pub(super) struct Origin(pub Arc<str>);

impl Origin {
    /// Calls into the plugin. Declining is no fault, so it is not blamed for that.
    #[inline]
    pub(super) fn call(&self, work: impl FnOnce(&GemcutSink) -> GemcutStatus) -> Result<()> {
        wire::call(work).map_err(|error| if error.kind() == ErrorKind::Unsupported { error } else { self.blame(error) })
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.context(format_args!("plugin {}", self.0))
    }
}
