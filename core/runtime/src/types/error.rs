//! The one error type.

use std::fmt;

/// The result of anything in Gemcut that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A wrong shape, dtype, dimension, index or value.
    InvalidArgument,
    /// No op, backend or device has that name.
    NotFound,
    /// The call is valid, but this implementation or device cannot run it.
    Unsupported,
    /// The device or the host has too little memory.
    OutOfMemory,
    /// A heuristics file is unreadable or has a mistake.
    Heuristics,
    /// A kernel did not compile, or there is no compiler.
    Compile,
    /// The device or its driver failed.
    Device,
    /// An op, backend or plugin could not be added to the registry.
    Registration,
    /// The device failed for good: nothing more will run on it in this process.
    DeviceLost,
}

/// An error with a kind for programs and a message for people.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    argument: Option<String>,
    message: String,
    exceeds_device: bool,
    is_too_large: bool,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            argument: None,
            message: message.into(),
            exceeds_device: false,
            is_too_large: false,
        }))
    }

    /// `argument` is wrong; `problem` continues the sentence, as in "must be positive, got -1".
    pub fn invalid(argument: &str, problem: impl fmt::Display) -> Self {
        let mut error = Self::new(ErrorKind::InvalidArgument, format!("`{argument}` {problem}"));
        error.0.argument = Some(argument.to_owned());
        error
    }

    /// No memory could hold the tensor `argument`.
    pub(crate) fn too_large(argument: &str, why: String) -> Self {
        let mut error = Self::invalid(argument, format!("is too large: {why}"));
        error.0.is_too_large = true;
        error
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.0.is_too_large
    }

    /// The tensor `argument` holds `index`, which is outside a dimension of `size`.
    pub fn bad_index(argument: &str, index: i64, size: usize) -> Self {
        // A kernel records an invalid probability as an index into a size of -1.
        if size == usize::MAX {
            return Self::bad_probability(index);
        }
        Self::invalid(argument, format!("holds the index {index}, which is out of range for a size of {size}"))
    }

    /// A random op cannot draw from the element or the row of probabilities at `position`.
    #[doc(hidden)]
    pub fn bad_probability(position: i64) -> Self {
        let problem = format!("invalid probabilities at index {position}: negative, NaN, too large or all zero");
        Self::new(ErrorKind::InvalidArgument, problem)
    }

    /// Declines a call while planning, so that the next implementation gets it.
    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, reason)
    }

    /// Declines a call that needs more than the device says that it has.
    pub(crate) fn past_device_limit(reason: impl Into<String>) -> Self {
        let mut error = Self::unsupported(reason);
        error.0.exceeds_device = true;
        error
    }

    /// Whether the call was declined for needing more threads or shared memory than the device has.
    #[doc(hidden)]
    pub fn exceeds_device(&self) -> bool {
        self.0.exceeds_device
    }

    /// The device or its driver failed.
    pub fn device(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Device, message)
    }

    pub(crate) fn registration(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Registration, message)
    }

    /// The same error, with `context: ` before its message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the argument at fault, if one is.
    pub fn argument(&self) -> Option<&str> {
        self.0.argument.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// The text of a caught panic.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let owned = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("with no message")
}

pub(crate) fn heuristics_error(error: gemcut_heuristics::Error) -> Error {
    Error::new(ErrorKind::Heuristics, error.to_string())
}
