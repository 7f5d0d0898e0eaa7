//! A file's `backend` and `arch`, which limit it to some devices.

use crate::error::{Error, Location, unknown};
use crate::yaml::Node;

/// Names, in any letter case. With none, it admits everything.
#[derive(Debug, Default)]
pub struct Selector(Vec<(String, Location)>);

impl Selector {
    pub(crate) fn parse(node: Option<Node<'_>>) -> Result<Self, Error> {
        let name = |item: Node<'_>| Ok((item.text()?.to_owned(), item.location()));
        node.into_iter().flat_map(Node::items).map(name).collect::<Result<_, _>>().map(Self)
    }

    /// The names as the file spells them.
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Whether the file left it out.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it lets the file apply to `name`.
    pub fn admits(&self, name: &str) -> bool {
        self.is_empty() || self.0.iter().any(|(listed, _)| listed.eq_ignore_ascii_case(name))
    }

    /// Fails at the first name that is not among `known`, each of which is a `what`.
    pub fn check(&self, what: &str, known: &[&str]) -> Result<(), Error> {
        let stray = self.0.iter().find(|(name, _)| !known.iter().any(|known| known.eq_ignore_ascii_case(name)));
        stray.map_or(Ok(()), |(name, location)| Err(location.error(unknown(what, name, known))))
    }
}
