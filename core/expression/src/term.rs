//! A formula's text as a tree. The language is the part of Rust that the table of pointwise ops uses, and `let`.

use std::collections::HashMap;
use std::iter::Peekable;
use std::sync::Arc;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 8] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">="], &["|"], &["^"], &["&"], &["+", "-"], &["*", "/", "%"]];

/// A formula, before its operands have dtypes.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// An operand or a named constant.
    Name(&'static str),
    /// A literal, which is a float if it has a point.
    Number(&'static str),
    /// A function or an operator.
    Call(&'static str, Arc<[Term]>),
}

impl Term {
    /// # Panics
    /// If `text`, which is a part of the program, is not a formula.
    pub fn parse(text: &'static str) -> Self {
        let mut parser = Parser { tokens: tokens(text).peekable(), named: HashMap::new() };
        let term = parser.block().filter(|_| parser.tokens.next().is_none());
        term.unwrap_or_else(|| panic!("{text:?} is not a formula"))
    }

    /// For a kernel that computes in the type `T`.
    pub fn cpp(&self) -> String {
        match self {
            Self::Name(name) => (*name).to_owned(),
            Self::Number(digits) => format!("T({digits})"),
            Self::Call(name, inputs) => match &inputs.iter().map(Self::cpp).collect::<Vec<_>>()[..] {
                inputs if name.starts_with(is_in_word) => format!("{name}({})", inputs.join(", ")),
                [left, right] => format!("({left} {name} {right})"),
                only => format!("({name}{})", only.concat()),
            },
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

fn tokens(mut rest: &'static str) -> impl Iterator<Item = &'static str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let is_pair = OPERATORS.concat().iter().any(|operator| operator.len() == 2 && rest.starts_with(operator));
        let word = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
        let token;
        (token, rest) = rest.split_at_checked(word.max(1 + usize::from(is_pair)))?;
        Some(token)
    })
}

struct Parser<I: Iterator> {
    tokens: Peekable<I>,
    /// What each `let` stands for.
    named: HashMap<&'static str, Term>,
}

impl<I: Iterator<Item = &'static str>> Parser<I> {
    fn take(&mut self, token: &'static str) -> Option<&'static str> {
        self.tokens.next_if_eq(&token)
    }

    fn block(&mut self) -> Option<Term> {
        while self.take("let").is_some() {
            let name = self.tokens.next()?;
            self.take("=")?;
            let value = self.binary(0)?;
            self.take(";")?;
            self.named.insert(name, value);
        }
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Option<Term> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.tokens.next_if(|token| operators.contains(token)) {
            left = Term::Call(operator, [left, self.binary(level + 1)?].into());
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Term> {
        match self.tokens.next()? {
            operator @ ("-" | "!") => Some(Term::Call(operator, [self.unary()?].into())),
            "(" => self.binary(0).filter(|_| self.take(")").is_some()),
            "{" => self.block().filter(|_| self.take("}").is_some()),
            digits if digits.starts_with(|c: char| c.is_ascii_digit()) => Some(Term::Number(digits)),
            name if self.take("(").is_some() => {
                let mut inputs = vec![self.binary(0)?];
                while self.take(",").is_some() {
                    inputs.push(self.binary(0)?);
                }
                self.take(")").map(|_| Term::Call(name, inputs.into()))
            }
            name => name.starts_with(is_in_word).then(|| self.named.get(name).cloned().unwrap_or(Term::Name(name))),
        }
    }
}

#[test]
fn operators_bind_as_in_rust() {
    let term = Term::parse("let y = -x * 2.0; select(a & b == c || !d, y - 1.0 - x, f(y))");
    let y = "((-x) * T(2.0))";
    assert_eq!(term.cpp(), format!("select((((a & b) == c) || (!d)), (({y} - T(1.0)) - x), f({y}))"));
}
