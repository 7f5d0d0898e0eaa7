//! A logger for programs that have none of their own.

use std::io::Write;

use log::LevelFilter;

/// Prints Gemcut's messages on standard error, as `GEMCUT_LOG` allows.
///
/// They go through the `log` crate, so a program that has a logger needs no call of this, and the call does nothing.
pub fn log_to_stderr() {
    let level = std::env::var("GEMCUT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::Warn);
    let _ = env_logger::Builder::new()
        .filter_module("gemcut", level)
        .format(|out, record| writeln!(out, "gemcut: {}: {}", record.level().as_str().to_lowercase(), record.args()))
        .try_init();
}
