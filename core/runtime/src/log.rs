//! Messages on standard error, as `GEMCUT_LOG` (`off`, `warn`, `info` or `debug`) allows.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::LazyLock;

const LEVELS: [&str; 4] = ["off", "warn", "info", "debug"];

static LEVEL: LazyLock<usize> = LazyLock::new(|| {
    let setting = std::env::var("GEMCUT_LOG").unwrap_or_default();
    LEVELS.iter().position(|level| level.eq_ignore_ascii_case(&setting)).unwrap_or(1)
});

fn write(level: usize, message: Arguments<'_>) {
    if level <= *LEVEL {
        // A closed standard error must not fail an op.
        let _ = writeln!(std::io::stderr(), "gemcut: {}: {message}", LEVELS[level]);
    }
}

/// Something is wrong, but the work goes on.
pub fn warn(message: Arguments<'_>) {
    write(1, message);
}

/// Something slow happened, such as a compile.
pub fn info(message: Arguments<'_>) {
    write(2, message);
}

/// A plan was made.
pub fn debug(message: Arguments<'_>) {
    write(3, message);
}
