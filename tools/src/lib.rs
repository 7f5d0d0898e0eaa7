//! The `gemcut` command, as a library so that the Python wheel can carry it. This crate is internal.

mod arguments;
mod bench;
mod calls;
mod cli;
mod conform;
mod explain;
mod failure;
mod files;
mod listing;
mod new_backend;
mod output;
mod run;
mod tune;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;

pub use crate::bench::chart::Chart;
use crate::cli::{Cli, Command};
use crate::failure::Outcome;

/// Runs the command, and gives its exit status: 0, 1 for a failure, or 2 for wrong usage.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    gemcut::log_to_stderr();
    match Cli::try_parse_from(args).map(dispatch) {
        Ok(Ok(())) => 0,
        Ok(Err(failure)) => {
            let _ = writeln!(std::io::stderr(), "error: {}", output::printable(&failure.message));
            failure.status
        }
        Err(usage) => {
            let _ = usage.print();
            usage.exit_code() as u8
        }
    }
}

fn dispatch(Cli { command, global }: Cli) -> Outcome {
    // SAFETY: every command loads its plugins before it starts any work.
    unsafe { gemcut_runtime::plugin::try_in_a_child_first() };
    // SAFETY: the user named each file.
    global.plugin.iter().try_for_each(|file| unsafe { gemcut::load_plugin(file) }.map(drop))?;
    // The suite loads these itself, since its workers and its commands to repeat a case need them too.
    if !matches!(command, Command::Conform(_)) {
        global.heuristics.iter().try_for_each(gemcut::load_heuristics)?;
    }
    match command {
        Command::Devices => listing::devices(&global),
        Command::Ops => listing::ops(&global),
        Command::NewBackend(options) => new_backend::new_backend(&options),
        Command::Doctor => listing::doctor(&global),
        Command::Run(options) => run::run(&global, &options),
        Command::Explain(options) => explain::explain(&global, &options),
        Command::Conform(options) => conform::conform(&global, &options),
        Command::Bench(options) => bench::bench(&global, &options),
        Command::Tune(options) => tune::tune(&global, &options),
    }
}
