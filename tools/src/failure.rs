//! Why the command stops, and with which status.

use std::fmt::Display;
use std::path::Path;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::new(format!("{}: {problem}", path.display()))
    }
}

impl From<gemcut::Error> for Failure {
    fn from(error: gemcut::Error) -> Self {
        if error.kind() == gemcut::ErrorKind::NotFound { Self::usage(error) } else { Self::new(error) }
    }
}
