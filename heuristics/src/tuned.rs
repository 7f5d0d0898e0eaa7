//! The file in which the tuner keeps its winners. Each entry is read alone, so that a bad one costs only itself.

use crate::catalog::Catalog;
use crate::error::{Error, Location};
use crate::layer::{Clause, Layer, check_version, owners, param_value, scope};
use crate::parse::expression;
use crate::yaml::Document;

const ENTRY_START: &str = "- ";

/// A winner: the values of some of a kernel's parameters, for the calls of which `when` holds.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Winner {
    pub kernel: String,
    pub kernel_version: u32,
    pub when: String,
    pub params: Vec<(String, i64)>,
}

/// A YAML string, whatever `text` holds.
fn quoted(text: &str) -> String {
    let plain = |c: char| c == ' ' || (c.is_ascii_graphic() && c != '"' && c != '\\');
    format!(
        "\"{}\"",
        text.chars().map(|c| if plain(c) { c.into() } else { format!("\\U{:08x}", c as u32) }).collect::<String>()
    )
}

impl Winner {
    /// The start of its line, which says what it is for.
    fn subject(&self) -> String {
        let Self { kernel, kernel_version, when, .. } = self;
        format!("{ENTRY_START}{{kernel: {kernel}, kernel_version: {kernel_version}, when: {},", quoted(when))
    }

    /// `text`, a tuned file, with this in place of any entry for the same calls or for an earlier version of the kernel.
    pub fn added_to(&self, text: &str, device: &str) -> Result<String, Error> {
        let parts = split(text);
        // Only a later release's file is not ours to repair.
        if version_line(&parts[0].1).is_some() {
            check_header("the tuned file", &parts[0].1)?;
        }
        let own = format!("{ENTRY_START}{{kernel: {}, kernel_version: ", self.kernel);
        let version = |entry: &str| entry.strip_prefix(&own)?.split(',').next()?.parse::<u32>().ok();
        let is_kept = |entry: &&str| {
            !entry.starts_with(&self.subject()) && version(entry).is_none_or(|version| version >= self.kernel_version)
        };
        let mut lines = vec![format!("# Written by `gemcut tune`.\nversion: 1\ndevice: {}\ntuned:", quoted(device))];
        lines.extend(parts[1..].iter().map(|part| part.1.trim_end()).filter(is_kept).map(str::to_owned));
        let params: Vec<_> = self.params.iter().map(|(name, value)| format!("{}: {value}", quoted(name))).collect();
        lines.push(format!("{} params: {{{}}}}}\n", self.subject(), params.join(", ")));
        Ok(lines.join("\n"))
    }
}

/// The header and then each entry, with the number of its first line.
fn split(text: &str) -> Vec<(u64, String)> {
    let mut parts = vec![(1, String::new())];
    for (number, line) in (1..).zip(text.lines()) {
        if line.trim_start().starts_with(ENTRY_START) {
            parts.push((number, String::new()));
        }
        parts.last_mut().into_iter().for_each(|part| part.1.extend([line, "\n"]));
    }
    parts
}

/// Only the version's line, so that damage to the rest of the header loses nothing.
fn check_header(file: &str, header: &str) -> Result<(), Error> {
    check_version(Document::parse(file, version_line(header).unwrap_or_default())?.root())
}

fn version_line(header: &str) -> Option<&str> {
    header.trim_start_matches('\u{feff}').lines().find(|line| line.starts_with("version:"))
}

impl Layer {
    /// Reads a tuned file, and gives the mistake of each entry that was skipped. Later entries win.
    pub fn parse_tuned(file: &str, text: &str, catalog: Catalog<'_>) -> (Self, Vec<Error>) {
        let (mut layer, parts) = (Self::named(file), split(text));
        if let Err(error) = check_header(file, &parts[0].1) {
            return (layer, vec![error]);
        }
        let add = |(line, entry): &(u64, String)| {
            let location = Location { file: file.into(), line: *line, column: 1 };
            layer.add_entry(entry, &location, catalog).err().map(|error| Error { location: Some(location), ..error })
        };
        let skipped = parts[1..].iter().rev().filter_map(add).collect();
        (layer, skipped)
    }

    fn add_entry(&mut self, text: &str, location: &Location, catalog: Catalog<'_>) -> Result<(), Error> {
        let document = Document::parse(&location.file, text)?;
        let fields =
            document.root().items().first().map(|entry| entry.fields(["kernel", "kernel_version", "when", "params"]));
        let Some([Some(name), Some(version), Some(when), Some(params)]) = fields.transpose()? else {
            return Err(location.error("an entry needs `kernel`, `kernel_version`, `when` and `params`"));
        };
        let name = name.text()?;
        let kernel = catalog.kernels.iter().find(|kernel| catalog.means(name, &kernel.name));
        let kernel = kernel.ok_or_else(|| location.error(format!("there is no kernel {name:.64?}")))?;
        if version.text()? != kernel.version.to_string() {
            return Err(location.error(format!("it is stale: {name} is now at version {}", kernel.version)));
        }
        let symbols: Vec<_> =
            catalog.symbols.iter().map(|&(name, value)| (name, crate::expr::Expr::Int(value))).collect();
        let mut names = scope(kernel, catalog, &symbols);
        // An entry that read a parameter could close a cycle with another layer.
        names.retain(|(name, _)| kernel.params.iter().all(|param| !catalog.means(name, &param.name)));
        let clause = |rule: crate::yaml::Entry<'_>| {
            let param = owners(&[kernel], &rule, catalog)?[0].1;
            let clause = Clause {
                location: location.clone(),
                text: format!("when {} then {}", when.text()?, rule.value.text()?),
                when: Some(expression(when, &names)?),
                values: vec![param_value(rule.value, kernel, param, &names)?],
                condition: None,
                for_family: false,
            };
            Ok((param, clause))
        };
        for (param, clause) in params.entries()?.into_iter().map(clause).collect::<Result<Vec<_>, Error>>()? {
            self.add_clauses(kernel, param, [clause]);
        }
        Ok(())
    }
}
