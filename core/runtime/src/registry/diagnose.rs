//! What `gemcut doctor` reports.

use super::state::backends;
use super::warnings::WARNINGS;
use super::{plugins, user_files};
use crate::device::driver::Finding;
use crate::types::error::{ErrorKind, Result};

/// What each backend found and did not find, under the backend's name, and then every other problem.
pub fn diagnose() -> Vec<(String, Finding)> {
    plugins::load();
    let mut findings = Vec::new();
    for backend in backends() {
        let mut report = |outcome: Result<String>| findings.push((backend.name.clone(), outcome.into()));
        match backend.devices() {
            Ok(devices) => devices.iter().for_each(|device| report(Ok(format!("{device} is {}", device.info().name)))),
            Err(error) => report(Err(error)),
        }
        match backend.driver.compiler() {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            compiler => report(compiler.map(|name| format!("kernels compile with {name}"))),
        }
    }
    let cache = crate::kernel::disk_cache::cache_dir("kernels")
        .map(|folder| format!("compiled kernels are kept in {}", folder.display()));
    findings.push(("cache".to_owned(), cache.into()));
    findings.push(("plugins".to_owned(), Ok(format!("looked for in {}", crate::plugin::searched())).into()));
    let files = user_files::findings().unwrap_or_else(|error| vec![Err(error).into()]);
    findings.extend(files.into_iter().map(|finding| ("heuristics".to_owned(), finding)));
    let problems = plugins::named_errors().iter().cloned().chain(WARNINGS.lock().clone());
    findings.extend(problems.map(|error| ("setup".to_owned(), Err(error).into())));
    findings
}
