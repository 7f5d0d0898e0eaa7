//! What the sections of a file share: each maps the name of one target, or of a family, to rules.

use crate::error::Error;
use crate::yaml::{Entry, Node};

/// Tries `add` on each of a section's targets, and fails only if it fits none.
pub(crate) fn for_any<T>(
    targets: impl IntoIterator<Item = T>,
    add: impl FnMut(T) -> Result<(), Error>,
) -> Result<(), Error> {
    targets.into_iter().map(add).reduce(|first, next| first.or_else(|error| next.map_err(|_| error))).unwrap_or(Ok(()))
}

pub(crate) fn entries(node: Option<Node<'_>>) -> Result<Vec<Entry<'_>>, Error> {
    node.map_or(Ok(Vec::new()), Node::entries)
}

pub(crate) fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
