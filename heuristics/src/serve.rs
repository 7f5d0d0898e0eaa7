//! A file's `serve` section, which says where a device beats a host's own kernels.

use std::collections::HashMap;

use crate::catalog::{Catalog, ServeSpec};
use crate::error::{Error, Location, unknown};
use crate::expr::{Expr, Values, Variable};
use crate::parse::expression;
use crate::section::{distinct, entries, for_any};
use crate::yaml::Node;

/// One rule for whether a call is served.
#[derive(Clone, Debug)]
pub struct ServeClause {
    /// Where it stands.
    pub location: Location,
    /// The rule on one line.
    pub text: String,
    when: Option<Expr>,
    then: Expr,
}

impl ServeClause {
    fn parse(node: Node<'_>, names: &[(&str, Expr)]) -> Result<Self, Error> {
        let [when, then] = if node.is_map() { node.fields(["when", "then"])? } else { [None, Some(node)] };
        let then = then.ok_or_else(|| node.location().error("a rule is a condition, or `when` with `then`"))?;
        let condition = |node: Node<'_>| {
            let condition = expression(node, names)?;
            match condition.constant().map_err(|what| node.location().error(what))? {
                None | Some(0 | 1) => Ok(condition),
                Some(other) => Err(node.location().error(format!("a condition is true or false, not {other}"))),
            }
        };
        let text = match when {
            Some(when) => format!("when {} then {}", when.text()?, then.text()?),
            None => then.text()?.to_owned(),
        };
        Ok(Self { location: node.location(), text, when: when.map(condition).transpose()?, then: condition(then)? })
    }

    /// Whether it answers for every call, so that no later rule is reached.
    pub fn is_last(&self) -> bool {
        self.when.is_none()
    }

    /// The answer that it gives whenever it gives one, if that is the same for all calls.
    pub fn constant(&self) -> Option<bool> {
        self.then.constant().ok()?.map(|value| value != 0)
    }

    /// Whether it reads the input at `position`.
    pub fn reads(&self, position: usize) -> bool {
        self.when.iter().chain([&self.then]).any(|part| part.reads(&|read| read == Variable::Input(position)))
    }

    /// Its answer for a call, or none if `when` does not hold. It allocates only to fail.
    pub fn answer(&self, inputs: &[i64], facts: &[i64]) -> Result<Option<bool>, Error> {
        let mut scope = Values { inputs, facts };
        let mut holds =
            |expr: &Expr| expr.eval(&mut scope).map(|value| value != 0).map_err(|what| self.location.error(what));
        match &self.when {
            Some(when) if !holds(when)? => Ok(None),
            _ => holds(&self.then).map(Some),
        }
    }
}

/// By op: its own rules, then its family's.
#[derive(Debug, Default)]
pub struct ServeSection(HashMap<&'static str, Vec<ServeClause>>);

impl ServeSection {
    pub(crate) fn parse(
        node: Option<Node<'_>>,
        catalog: Catalog<'_>,
        constants: &[(&str, Expr)],
    ) -> Result<Self, Error> {
        let mut section = Self::default();
        if let Some(node) = node.filter(|_| !catalog.served.is_empty()) {
            let [ops, families] = node.fields(["ops", "families"])?;
            section.add(ops, "op", |spec| spec.op, catalog, constants)?;
            section.add(families, "family", |spec| spec.family, catalog, constants)?;
        }
        Ok(section)
    }

    /// The rules for `op`, in the order in which they are tried.
    pub fn clauses(&self, op: &str) -> &[ServeClause] {
        self.0.get(op).map_or(&[], Vec::as_slice)
    }

    fn add(
        &mut self,
        targets: Option<Node<'_>>,
        what: &str,
        name_of: fn(&ServeSpec) -> &str,
        catalog: Catalog<'_>,
        constants: &[(&str, Expr)],
    ) -> Result<(), Error> {
        for target in entries(targets)? {
            let specs: Vec<_> = catalog.served.iter().filter(|spec| name_of(spec) == target.key).collect();
            if specs.is_empty() {
                let known = distinct(catalog.served.iter().map(name_of));
                return Err(target.location.error(unknown(what, target.key, &known)));
            }
            // A family's rule passes over an op that lacks one of its names.
            for_any(specs, |spec| {
                let names = scope(spec, catalog, constants);
                let clauses = target.value.items().into_iter().map(|node| ServeClause::parse(node, &names));
                let clauses = clauses.collect::<Result<Vec<_>, _>>()?;
                self.0.entry(spec.op).or_default().extend(clauses);
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn scope<'a>(spec: &ServeSpec, catalog: Catalog<'a>, constants: &[(&'a str, Expr)]) -> Vec<(&'a str, Expr)> {
    let inputs = spec.inputs.iter().enumerate().map(|(i, &name)| (name, Expr::Variable(Variable::Input(i))));
    let facts = catalog.facts.iter().enumerate().map(|(i, &name)| (name, Expr::Variable(Variable::Fact(i))));
    constants.iter().cloned().chain(inputs).chain(facts).collect()
}
