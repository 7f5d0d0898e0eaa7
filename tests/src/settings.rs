//! What the suite, its workers and a command that repeats a case must all agree on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gemcut_runtime::Result;

pub(crate) struct Settings {
    pub device: String,
    pub timeout: Duration,
    pub heuristics: Vec<PathBuf>,
    pub plugins: Vec<PathBuf>,
}

impl Settings {
    /// The command that runs one case as this run would.
    pub(crate) fn command(&self, id: &str) -> String {
        let files = [("--plugin", &self.plugins), ("--heuristics", &self.heuristics)];
        let files = files
            .into_iter()
            .flat_map(|(flag, files)| files.iter().map(move |file| (flag, file.display().to_string())));
        let options = files.chain([("--device", self.device.clone()), ("--case", id.to_owned())]);
        options
            .fold("gemcut conform".into(), |command, (flag, value)| format!("{command} {flag} {}", shell_word(&value)))
    }
}

pub(crate) fn load(plugins: &[impl AsRef<Path>], heuristics: &[impl AsRef<Path>]) -> Result<()> {
    // SAFETY: whoever gave each file to `Suite::plugin` vouched for it.
    plugins.iter().try_for_each(|file| unsafe { gemcut::load_plugin(file) }.map(drop))?;
    heuristics.iter().try_for_each(gemcut::load_heuristics)
}

fn shell_word(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/:=@._-+".contains(c));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
