//! `conform`.

use std::time::Duration;

use gemcut_conformance::{Suite, Verdict};

use crate::cli::{Conform, Global};
use crate::failure::{Failure, Outcome};
use crate::output::{print, print_json, progress_bar};

pub(crate) fn conform(global: &Global, options: &Conform) -> Outcome {
    let device = global.device.clone().map_or_else(|| global.device().map(|device| device.to_string()), Ok)?;
    let mut suite = Suite::new(&device).timeout(Duration::from_secs(options.timeout.into()));
    // SAFETY: the user named each file.
    suite = global.plugin.iter().fold(suite, |suite, file| unsafe { suite.plugin(file) });
    suite = global.heuristics.iter().fold(suite, Suite::heuristics);
    suite = options.op.iter().fold(suite, |suite, name| suite.op(name));
    suite = options.family.iter().fold(suite, |suite, name| suite.family(name));
    suite = options.case.iter().fold(suite, |suite, id| suite.case(id));
    suite = match (options.quick, options.large) {
        (true, _) => suite.quick(),
        (_, true) => suite.large(),
        _ => suite,
    };
    let bar = progress_bar(0);
    let shown = bar.clone();
    let suite = suite.progress(move |result, remaining| {
        shown.set_length(shown.position() + 1 + remaining as u64);
        shown.set_message(result.id.clone());
        shown.inc(1);
        if result.verdict == Verdict::Fail {
            shown.println(format!("FAIL {}", result.id));
        }
    });
    let report = suite.run()?;
    bar.finish_and_clear();

    if global.json { print_json(report.to_json()) } else { print(&report) }?;
    if let Some(path) = &options.junit {
        crate::files::replace(path, &[report.to_junit().as_bytes()])?;
    }
    if report.passed() { Ok(()) } else { Err(Failure::new(format!("{device} did not pass"))) }
}
