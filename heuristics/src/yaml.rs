//! YAML text to a tree that remembers where each value stood.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use crate::error::{Error, Location, unknown};

/// The largest heuristics file that is read.
pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;
const MAX_ALIASES: usize = 256;
const MAX_NODES: usize = 100_000;

enum Tree {
    Empty,
    Text(String),
    List(Vec<Spanned<Tree>>),
    Map(Vec<(Spanned<String>, Spanned<Tree>)>),
}

pub(crate) struct Document<'a> {
    file: Arc<str>,
    text: &'a str,
    root: Spanned<Tree>,
}

impl<'a> Document<'a> {
    pub(crate) fn parse(file: &str, text: &'a str) -> Result<Self, Error> {
        let file: Arc<str> = file.into();
        if text.len() > MAX_FILE_BYTES {
            let start = Location { file, line: 1, column: 1 };
            return Err(start.error(format!("a heuristics file may hold at most {MAX_FILE_BYTES} bytes")));
        }
        let text = text.trim_start_matches('\u{feff}');
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_aliases: MAX_ALIASES,
                max_nodes: MAX_NODES,
                max_total_scalar_bytes: MAX_FILE_BYTES,
            },
        };
        match serde_saphyr::from_str_with_options(text, options) {
            Ok(root) => Ok(Self { file, text, root }),
            Err(error) => {
                let message = match error.budget_breach() {
                    Some(_) => format!(
                        "past a limit: a file may nest {MAX_DEPTH} deep, use {MAX_ALIASES} aliases, and expand to \
                         {MAX_NODES} values and {MAX_FILE_BYTES} bytes"
                    ),
                    None => error.render_with_formatter(&serde_saphyr::UserMessageFormatter),
                };
                let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
                Err(Location { file, line, column }.error(message))
            }
        }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { document: self, tree: &self.root }
    }

    fn locate(&self, at: serde_saphyr::Location) -> Location {
        Location { file: self.file.clone(), line: at.line().max(1), column: at.column().max(1) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    document: &'a Document<'a>,
    tree: &'a Spanned<Tree>,
}

pub(crate) struct Entry<'a> {
    pub key: &'a str,
    pub location: Location,
    pub value: Node<'a>,
}

impl<'a> Node<'a> {
    pub(crate) fn location(self) -> Location {
        self.document.locate(self.tree.defined)
    }

    /// The place `offset` bytes into this scalar, past its opening quote if it has one.
    pub(crate) fn location_within(self, offset: usize) -> Location {
        let mut location = self.location();
        let line = self.document.text.lines().nth(location.line as usize - 1).unwrap_or("");
        let quoted = matches!(line.chars().nth(location.column as usize - 1), Some('"' | '\''));
        location.column += offset as u64 + u64::from(quoted);
        location
    }

    pub(crate) fn is_map(self) -> bool {
        matches!(self.tree.value, Tree::Map(_))
    }

    pub(crate) fn text(self) -> Result<&'a str, Error> {
        match &self.tree.value {
            Tree::Text(text) => Ok(text),
            _ => Err(self.location().error("expected a single value or expression")),
        }
    }

    /// The items of a list; anything else is a list of one.
    pub(crate) fn items(self) -> Vec<Self> {
        match &self.tree.value {
            Tree::List(items) => items.iter().map(|tree| Self { tree, ..self }).collect(),
            _ => vec![self],
        }
    }

    pub(crate) fn entries(self) -> Result<Vec<Entry<'a>>, Error> {
        let entry = |(key, tree): &'a (Spanned<String>, Spanned<Tree>)| Entry {
            key: &key.value,
            location: self.document.locate(key.defined),
            value: Self { tree, ..self },
        };
        match &self.tree.value {
            Tree::Map(entries) => Ok(entries.iter().map(entry).collect()),
            Tree::Empty => Ok(Vec::new()),
            _ => Err(self.location().error("expected `name: value` entries")),
        }
    }

    /// The values under `keys`; any other key is a mistake.
    pub(crate) fn fields<const N: usize>(self, keys: [&str; N]) -> Result<[Option<Self>; N], Error> {
        let mut found = [None; N];
        for entry in self.entries()? {
            match keys.iter().position(|key| *key == entry.key) {
                Some(index) => found[index] = Some(entry.value),
                None => return Err(entry.location.error(unknown("key", entry.key, &keys))),
            }
        }
        Ok(found)
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

macro_rules! scalars_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Tree, E> {
            Ok(Tree::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a map")
    }

    scalars_as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Empty)
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree::Empty)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| seq.next_element().transpose()).collect::<Result<_, _>>().map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Tree::Map)
    }
}
