//! Errors that point into a file.

use std::fmt;
use std::sync::Arc;

/// A place in a heuristics file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's name.
    pub file: Arc<str>,
    /// From 1.
    pub line: u64,
    /// From 1.
    pub column: u64,
}

impl Location {
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error { location: Some(self.clone()), message: message.into() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A mistake in a heuristics file.
#[derive(Clone, Debug)]
pub struct Error {
    /// Where it is; `None` when the mistake is that no file says anything.
    pub location: Option<Location>,
    /// What is wrong, and what would be right.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// ` (did you mean "x"?)` for the known name nearest to `wrong`, or nothing when none is near.
pub fn did_you_mean<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong: String = wrong.chars().take(64).collect::<String>().to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong, &name.to_lowercase());
    match known.into_iter().min_by_key(|name| distance(name)) {
        Some(name) if distance(name) <= wrong.len().max(name.len()) / 2 => format!(" (did you mean {name:?}?)"),
        _ => String::new(),
    }
}

pub(crate) fn unknown(what: &str, wrong: &str, known: &[&str]) -> String {
    let shown: String = wrong.chars().take(64).collect();
    format!(
        "unknown {what} {shown:?}{}; expected one of: {}",
        did_you_mean(wrong, known.iter().copied()),
        known.join(", ")
    )
}
