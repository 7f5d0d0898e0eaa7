//! One heuristics file, with every name resolved and every literal checked.

use std::collections::HashMap;

use crate::catalog::{Catalog, KernelSpec};
use crate::error::{Error, Location, unknown};
use crate::expr::{Expr, Variable};
use crate::parse::expression;
use crate::section::{distinct, entries, for_any};
use crate::selector::Selector;
use crate::serve::ServeSection;
use crate::yaml::{Document, Entry, Node};

const FORMAT_VERSION: &str = "1";
const MAX_CONSTS: usize = 256;

/// Yields the first of `values` for which `condition` holds, or nothing.
#[derive(Debug)]
pub(crate) struct Clause {
    pub location: Location,
    pub text: String,
    /// Evaluated before the value, so that it can guard a division.
    pub when: Option<Expr>,
    pub values: Vec<Expr>,
    /// Evaluated with the parameter set to each value in turn.
    pub condition: Option<Expr>,
    /// A family gains kernels that its rule's author never saw, so it passes over one that it does not fit.
    pub for_family: bool,
}

/// A file's `tune` section for one kernel.
#[derive(Debug, Default)]
pub(crate) struct Tune {
    /// Each part, with its text in terms that any file can read.
    pub key: Vec<(String, Expr)>,
    /// By the parameter's position.
    pub space: Vec<(usize, Vec<Expr>)>,
}

/// A loaded heuristics file.
#[derive(Debug, Default)]
pub struct Layer {
    /// The name that errors call it by.
    pub file: String,
    /// The backends that it is for.
    pub backend: Selector,
    /// The architectures that it is for.
    pub arch: Selector,
    /// Says where it first names a kernel or parameter that is retired. Such rules are left out.
    pub obsolete: Option<Error>,
    /// Which calls a host serves by default.
    pub serve: ServeSection,
    /// By kernel, then by parameter: the kernel's own clauses, then its family's.
    rules: HashMap<String, Vec<Vec<Clause>>>,
    pub(crate) tunes: HashMap<String, Tune>,
}

impl Layer {
    pub(crate) fn named(file: &str) -> Self {
        Self { file: file.to_owned(), ..Self::default() }
    }

    /// Reads `text`, which errors will call `file`.
    pub fn parse(file: &str, text: &str, catalog: Catalog<'_>) -> Result<Self, Error> {
        let document = Document::parse(file, text)?;
        let root = document.root();
        check_version(root)?;
        let [_, backend, arch, consts, kernels, families, serve] =
            root.fields(["version", "backend", "arch", "consts", "kernels", "families", "serve"])?;
        let mut layer = Self { backend: Selector::parse(backend)?, arch: Selector::parse(arch)?, ..Self::named(file) };
        let constants = constants(consts, catalog)?;
        layer.add_section(kernels, "kernel", |kernel| &kernel.name, catalog, &constants)?;
        layer.add_section(families, "family", |kernel| &kernel.family, catalog, &constants)?;
        layer.serve = ServeSection::parse(serve, catalog, &constants)?;
        layer.rules.values().try_for_each(|rules| check_no_cycle(rules))?;
        Ok(layer)
    }

    /// Whether the file's `backend` and `arch` admit this device.
    pub fn applies_to(&self, backend: &str, architecture: &str) -> bool {
        self.backend.admits(backend) && self.arch.admits(architecture)
    }

    pub(crate) fn clauses(&self, kernel: &str, param: usize) -> &[Clause] {
        self.rules.get(kernel).and_then(|rules| rules.get(param)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn add_clauses(&mut self, kernel: &KernelSpec, param: usize, clauses: impl IntoIterator<Item = Clause>) {
        let rules = self.rules.entry(kernel.name.to_string()).or_default();
        rules.resize_with(kernel.params.len(), Vec::new);
        rules[param].extend(clauses);
    }

    /// Whether `entry` names something that is retired, which is then noted.
    fn skips(&mut self, entry: &Entry<'_>, catalog: Catalog<'_>) -> bool {
        let is_retired = catalog.is_retired(entry.key);
        if is_retired {
            let message = format!("Gemcut no longer has {}, so its rules do nothing; delete them", entry.key);
            self.obsolete.get_or_insert(entry.location.error(message));
        }
        is_retired
    }

    fn add_section(
        &mut self,
        section: Option<Node<'_>>,
        what: &str,
        name_of: fn(&KernelSpec) -> &str,
        catalog: Catalog<'_>,
        constants: &[(&str, Expr)],
    ) -> Result<(), Error> {
        for target in entries(section)? {
            let kernels: Vec<&KernelSpec> =
                catalog.kernels.iter().copied().filter(|kernel| catalog.means(target.key, name_of(kernel))).collect();
            if kernels.is_empty() && self.skips(&target, catalog) {
                continue;
            }
            if kernels.is_empty() {
                let known = distinct(catalog.kernels.iter().map(|kernel| name_of(kernel)));
                return Err(target.location.error(unknown(what, target.key, &known)));
            }
            let [params, tune] = target.value.fields(["params", "tune"])?;
            for rule in entries(params)? {
                let owners = owners(&kernels, &rule, catalog);
                if owners.is_err() && self.skips(&rule, catalog) {
                    continue;
                }
                for_any(owners?, |(kernel, param)| {
                    let names = scope(kernel, catalog, constants);
                    let clauses = rule.value.items().into_iter().map(|node| clause(node, kernel, param, &names));
                    let clauses = clauses.collect::<Result<Vec<_>, _>>()?;
                    let clauses = clauses.into_iter().map(|clause| Clause { for_family: what == "family", ..clause });
                    self.add_clauses(kernel, param, clauses);
                    Ok(())
                })?;
            }
            if let Some(tune) = tune {
                for (kernel, tune) in tunes(tune, &kernels, catalog, constants)? {
                    self.tunes.entry(kernel).or_insert(tune);
                }
            }
        }
        Ok(())
    }
}

/// Checked before the other keys, which a later version may have added to.
pub(crate) fn check_version(root: Node<'_>) -> Result<(), Error> {
    let Some(version) = root.entries()?.into_iter().find(|entry| entry.key == "version") else {
        return Err(root.location().error(format!("the file needs the line `version: {FORMAT_VERSION}`")));
    };
    match version.value.text()? {
        FORMAT_VERSION => Ok(()),
        other => {
            let message = format!("format version {other:.20?} is unknown; this Gemcut reads version {FORMAT_VERSION}");
            Err(version.value.location().error(message))
        }
    }
}

/// Those of `kernels` that have the parameter which `rule` names, with its position.
pub(crate) fn owners<'a>(
    kernels: &[&'a KernelSpec],
    rule: &Entry<'_>,
    catalog: Catalog<'_>,
) -> Result<Vec<(&'a KernelSpec, usize)>, Error> {
    let position = |kernel: &KernelSpec| kernel.params.iter().position(|param| catalog.means(rule.key, &param.name));
    let owners: Vec<_> = kernels.iter().filter_map(|&kernel| Some((kernel, position(kernel)?))).collect();
    if owners.is_empty() {
        let known = distinct(kernels.iter().flat_map(|kernel| &kernel.params).map(|param| &*param.name));
        return Err(rule.location.error(unknown("parameter", rule.key, &known)));
    }
    Ok(owners)
}

fn constants<'a>(section: Option<Node<'a>>, catalog: Catalog<'a>) -> Result<Vec<(&'a str, Expr)>, Error> {
    let mut names: Vec<_> = catalog.symbols.iter().map(|&(name, value)| (name, Expr::Int(value))).collect();
    for (count, entry) in entries(section)?.into_iter().enumerate() {
        if count == MAX_CONSTS {
            return Err(entry.location.error(format!("a file may have at most {MAX_CONSTS} consts")));
        }
        let value = expression(entry.value, &names)?;
        let value = value.constant().map_err(|what| entry.value.location().error(what))?;
        names.insert(0, (entry.key, Expr::Int(value.unwrap_or_default())));
    }
    Ok(names)
}

/// A file's own consts come first, so that a name which a later Gemcut adds cannot change the file's meaning.
pub(crate) fn scope<'a>(
    kernel: &'a KernelSpec,
    catalog: Catalog<'a>,
    constants: &[(&'a str, Expr)],
) -> Vec<(&'a str, Expr)> {
    let inputs = kernel.inputs.iter().enumerate().map(|(i, name)| (&**name, Variable::Input(i)));
    let params = kernel.params.iter().enumerate().map(|(i, param)| (&*param.name, Variable::Param(i)));
    let facts = catalog.facts.iter().enumerate().map(|(i, &name)| (name, Variable::Fact(i)));
    let variables = inputs.chain(params).chain(facts).map(|(name, variable)| (name, Expr::Variable(variable)));
    let variables: Vec<_> = variables.collect();
    let former = catalog.former_names.iter().filter_map(|&(former, name)| {
        Some((former, variables.iter().find(|variable| Some(variable.0) == name)?.1.clone()))
    });
    constants.iter().chain(&variables).cloned().chain(former).collect()
}

pub(crate) fn illegal(kernel: &KernelSpec, param: usize, value: i64) -> Option<String> {
    let spec = &kernel.params[param];
    let message =
        || format!("{} of {} cannot be {value}; the legal values are {:?}", spec.name, kernel.name, spec.legal);
    (!spec.legal.contains(&value)).then(message)
}

pub(crate) fn param_value(
    node: Node<'_>,
    kernel: &KernelSpec,
    param: usize,
    names: &[(&str, Expr)],
) -> Result<Expr, Error> {
    let legal = &kernel.params[param].legal;
    let value = expression(node, names)
        .map_err(|error| Error { message: format!("{} (the legal values are {legal:?})", error.message), ..error })?;
    let constant = value.constant().map_err(|what| node.location().error(what))?;
    match constant.and_then(|constant| illegal(kernel, param, constant)) {
        Some(message) => Err(node.location().error(message)),
        None => Ok(value),
    }
}

fn clause(node: Node<'_>, kernel: &KernelSpec, param: usize, names: &[(&str, Expr)]) -> Result<Clause, Error> {
    let fields = if node.is_map() {
        node.fields(["when", "then", "first_of", "where"])?
    } else {
        [None, Some(node), None, None]
    };
    let (values, when, condition) = match fields {
        [when, Some(then), None, None] => (vec![then], when, None),
        [when, None, Some(list), Some(condition)] => (list.items(), when, Some(condition)),
        _ => return Err(node.location().error("a rule is a value, `when` with `then`, or `first_of` with `where`")),
    };
    let mut text = values.iter().map(|value| value.text()).collect::<Result<Vec<_>, _>>()?.join(", ");
    if let Some(condition) = condition {
        text = format!("first of [{text}] where {}", condition.text()?);
    }
    if let Some(when) = when {
        text = format!("when {} then {text}", when.text()?);
    }
    Ok(Clause {
        for_family: false,
        location: node.location(),
        text,
        when: when.map(|when| expression(when, names)).transpose()?,
        values: values.into_iter().map(|value| param_value(value, kernel, param, names)).collect::<Result<_, _>>()?,
        condition: condition.map(|condition| expression(condition, names)).transpose()?,
    })
}

/// The `tune` section of each of `kernels` that it fits.
fn tunes(
    section: Node<'_>,
    kernels: &[&KernelSpec],
    catalog: Catalog<'_>,
    constants: &[(&str, Expr)],
) -> Result<HashMap<String, Tune>, Error> {
    let ([key, space], mut tunes) = (section.fields(["key", "space"])?, HashMap::<String, Tune>::new());
    for axis in entries(space)?.into_iter().filter(|axis| !catalog.is_retired(axis.key)) {
        for_any(owners(kernels, &axis, catalog)?, |(kernel, param)| {
            let names = scope(kernel, catalog, constants);
            let values = axis.value.items().into_iter().map(|value| param_value(value, kernel, param, &names));
            let values = values.collect::<Result<_, _>>()?;
            tunes.entry(kernel.name.to_string()).or_default().space.push((param, values));
            Ok(())
        })?;
    }
    // A tuned file has none of this file's consts.
    let is_break = |c: char| !c.is_alphanumeric() && c != '_' && c != '.';
    let spelt_out = |piece: &str| {
        let word = piece.trim_end_matches(is_break);
        match constants[..constants.len() - catalog.symbols.len()].iter().find(|constant| constant.0 == word) {
            Some((_, Expr::Int(value))) => format!("({value}){}", &piece[word.len()..]),
            _ => piece.to_owned(),
        }
    };
    for_any(kernels, |kernel| {
        let names = scope(kernel, catalog, constants);
        let part = |node: Node<'_>| {
            Ok((node.text()?.split_inclusive(is_break).map(spelt_out).collect(), expression(node, &names)?))
        };
        let key = key.into_iter().flat_map(Node::items).map(part).collect::<Result<_, Error>>()?;
        tunes.entry(kernel.name.to_string()).or_default().key = key;
        Ok(())
    })?;
    Ok(tunes)
}

pub(crate) const CYCLE: &str = "this rule depends on its own value, directly or through another parameter";

fn check_no_cycle(rules: &[Vec<Clause>]) -> Result<(), Error> {
    let mut unsettled: Vec<usize> = (0..rules.len()).collect();
    loop {
        let waiting_clause = |param: usize| {
            rules[param].iter().find(|clause| {
                let is_unsettled = |read| matches!(read, Variable::Param(other) if unsettled.contains(&other));
                let is_another = |read| read != Variable::Param(param) && is_unsettled(read);
                clause.values.iter().chain(&clause.when).any(|part| part.reads(&is_unsettled))
                    || clause.condition.as_ref().is_some_and(|condition| condition.reads(&is_another))
            })
        };
        let waiting: Vec<_> = unsettled.iter().filter_map(|&param| Some((param, waiting_clause(param)?))).collect();
        match waiting.first() {
            None => return Ok(()),
            Some((_, clause)) if waiting.len() == unsettled.len() => return Err(clause.location.error(CYCLE)),
            Some(_) => unsettled = waiting.iter().map(|entry| entry.0).collect(),
        }
    }
}
