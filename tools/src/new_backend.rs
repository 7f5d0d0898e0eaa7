//! `new-backend`.

use std::fs;
use std::path::{Path, PathBuf};

use gemcut_runtime::registry;

use crate::cli::NewBackend;
use crate::failure::{Failure, Outcome};
use crate::output::print;

macro_rules! template {
    ($folder:literal: $($file:literal),*) => { &[$(($file, include_str!(concat!($folder, $file)))),*] };
}

type Files = &'static [(&'static str, &'static str)];

const COMMON: Files = template!("../template/": "Cargo.toml.in", "tests/conformance.rs");
const WITH_COMPILER: Files =
    template!("../template/": "heuristics.yaml", "src/lib.rs", "src/driver.rs", "src/primitives.cuh");
/// The example of such a chip, under the new name.
const WITHOUT_COMPILER: Files = template!(
    "../../backends/tsingmicro/":
    "heuristics/tsingmicro.yaml",
    "src/lib.rs",
    "src/driver.rs",
    "src/primitives/mod.rs",
    "src/primitives/common.rs",
    "src/primitives/evaluate.rs",
    "src/primitives/indexing.rs",
    "src/primitives/lines.rs",
    "src/primitives/matmul.rs",
    "src/primitives/random.rs",
    "src/primitives/reduce.rs"
);

pub(crate) fn new_backend(options: &NewBackend) -> Outcome {
    let name = &options.name;
    registry::check_backend_name(name).map_err(Failure::usage)?;
    if ["abi", "conformance", "expression", "heuristics", "ops", "plugin", "runtime", "simulator"]
        .contains(&name.as_str())
    {
        return Err(Failure::usage(format!(
            "the backend name {name:?} would give its crate the name of one of Gemcut's own"
        )));
    }
    let folder = options.dir.clone().unwrap_or_else(|| PathBuf::from(format!("gemcut-{name}")));
    if folder.symlink_metadata().is_ok() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Failure::in_file(&folder, "it exists and is not an empty folder"));
    }
    let source = options.source.as_deref().unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let (plugin, conformance) = (dependency(source, "core/plugin")?, dependency(source, "tests")?);

    // The source goes in last and by position, so that nothing in its text is taken for a placeholder.
    let fill = |text: &str| {
        let line = |line: &str| match (line.replace("__name__", name), line.contains("__plugin_source__")) {
            (line, true) => line.replace("__plugin_source__", &plugin),
            (line, false) => line.replace("__conformance_source__", &conformance),
        };
        text.lines().map(|text| line(text) + "\n").collect::<String>()
    };
    let renamed = |text: &str| text.replace("backends/tsingmicro/", "").replace("tsingmicro", "__name__");
    let files = COMMON.iter().chain(if options.no_compiler { WITHOUT_COMPILER } else { WITH_COMPILER });
    let files: Vec<_> = files
        .map(|(file, text)| (file.trim_end_matches(".in").replace("tsingmicro", name), fill(&renamed(text))))
        .collect();
    write_all(&folder, &files).map_err(|error| Failure::in_file(&folder, format!("cannot write: {error}")))?;
    print(format_args!(
        "Wrote the {name} backend to {}. In that folder:\n  cargo test     runs the conformance suite on it\n  \
         cargo build && gemcut devices --plugin target/debug/libgemcut_{name}.so\nThe places to fill in are marked FILL IN.",
        folder.display()
    ))
}

/// Where Cargo finds one of Gemcut's crates. A JSON string is also a TOML one.
fn dependency(source: &str, crate_folder: &str) -> Outcome<String> {
    if source.contains("://") {
        return Ok(format!("git = {}", serde_json::Value::from(source)));
    }
    let folder =
        Path::new(source).join(crate_folder).canonicalize().ok().filter(|folder| folder.join("Cargo.toml").is_file());
    let missing =
        || Failure::usage(format!("Gemcut's source is not at {source}; give its folder or git URL with --source"));
    Ok(format!("path = {}", serde_json::Value::from(folder.ok_or_else(missing)?.to_string_lossy())))
}

/// Writes every file, or leaves `folder` as empty as it was.
fn write_all(folder: &Path, files: &[(String, String)]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    for (file, text) in
        files.iter().map(|(file, text)| (file.as_str(), text.as_str())).chain([(".gitignore", "/target\n")])
    {
        let path = staging.path().join(file);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)?;
    }
    let entries = staging.path().read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.iter().try_for_each(|entry| fs::rename(entry.path(), folder.join(entry.file_name())))
}
