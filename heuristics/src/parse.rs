//! Text to [`Expr`], by recursive descent with Python's precedence.

use crate::error::{Error, unknown};
use crate::expr::{Binary, Expr, Unary};
use crate::yaml::Node;

/// These two bound the recursion of the parser and of evaluation.
const MAX_TOKENS: usize = 256;
const MAX_NESTING: usize = 32;

const FUNCTIONS: [&str; 6] = ["min", "max", "clamp", "cdiv", "next_pow2", "prev_pow2"];
const COMPARISONS: [(&str, Binary); 6] = [
    ("==", Binary::Eq),
    ("!=", Binary::Ne),
    ("<", Binary::Lt),
    ("<=", Binary::Le),
    (">", Binary::Gt),
    (">=", Binary::Ge),
];
const SUMS: [(&str, Binary); 2] = [("+", Binary::Add), ("-", Binary::Sub)];
const PRODUCTS: [(&str, Binary); 4] = [("*", Binary::Mul), ("/", Binary::Div), ("//", Binary::Div), ("%", Binary::Rem)];

/// What is wrong, and how many characters into the text.
pub(crate) struct Mistake {
    pub offset: usize,
    pub message: String,
}

type Parsed = Result<Expr, Mistake>;

pub(crate) fn expression(node: Node<'_>, names: &[(&str, Expr)]) -> Result<Expr, Error> {
    parse(node.text()?, names).map_err(|mistake| node.location_within(mistake.offset).error(mistake.message))
}

pub(crate) fn parse(text: &str, names: &[(&str, Expr)]) -> Parsed {
    let mut parser = Parser { tokens: tokenize(text)?, next: 0, end: text.len(), nesting: 0, names };
    let expr = parser.conditional()?;
    match parser.peek() {
        "" => Ok(expr),
        _ => Err(parser.expected("an operator or the end of the expression")),
    }
}

fn tokenize(text: &str) -> Result<Vec<(usize, &str)>, Mistake> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let length = if in_word(first) {
            rest.find(|c| !in_word(c)).unwrap_or(rest.len())
        } else if ["==", "!=", "<=", ">=", "//"].iter().any(|pair| rest.starts_with(pair)) {
            2
        } else if "+-*/%<>(),".contains(first) {
            1
        } else {
            let message = format!("unexpected {first:?}; write `and`, `or`, `not`, `==` and `a if condition else b`");
            return Err(Mistake { offset, message });
        };
        if tokens.len() == MAX_TOKENS {
            return Err(Mistake { offset, message: format!("an expression may have at most {MAX_TOKENS} tokens") });
        }
        tokens.push((offset, &rest[..length]));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn binary(op: Binary, a: Expr, b: Expr) -> Expr {
    Expr::Binary(op, Box::new([a, b]))
}

fn not(a: Expr) -> Expr {
    Expr::Unary(Unary::Not, Box::new(a))
}

struct Parser<'a> {
    tokens: Vec<(usize, &'a str)>,
    next: usize,
    end: usize,
    nesting: usize,
    names: &'a [(&'a str, Expr)],
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |token| token.1)
    }

    fn mistake_at(&self, token: usize, message: String) -> Mistake {
        Mistake { offset: self.tokens.get(token).map_or(self.end, |token| token.0), message }
    }

    fn expected(&self, what: &str) -> Mistake {
        let found = if self.peek().is_empty() { "the end".to_owned() } else { format!("{:.64?}", self.peek()) };
        self.mistake_at(self.next, format!("expected {what}, found {found}"))
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn require(&mut self, token: &str) -> Result<(), Mistake> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn operator(&mut self, table: &[(&str, Binary)]) -> Option<Binary> {
        table.iter().find(|(token, _)| self.eat(token)).map(|entry| entry.1)
    }

    fn conditional(&mut self) -> Parsed {
        if self.nesting == MAX_NESTING {
            return Err(self.mistake_at(self.next, format!("an expression may nest at most {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let mut value = self.disjunction()?;
        if self.eat("if") {
            let condition = self.disjunction()?;
            self.require("else")?;
            value = Expr::If(Box::new([condition, value, self.conditional()?]));
        }
        self.nesting -= 1;
        Ok(value)
    }

    fn disjunction(&mut self) -> Parsed {
        let mut left = self.conjunction()?;
        while self.eat("or") {
            left = Expr::If(Box::new([left, Expr::Int(1), not(not(self.conjunction()?))]));
        }
        Ok(left)
    }

    fn conjunction(&mut self) -> Parsed {
        let mut left = self.negation()?;
        while self.eat("and") {
            left = Expr::If(Box::new([left, not(not(self.negation()?)), Expr::Int(0)]));
        }
        Ok(left)
    }

    fn negation(&mut self) -> Parsed {
        if self.eat("not") {
            return self.negation().map(not);
        }
        let left = self.sum()?;
        let Some(op) = self.operator(&COMPARISONS) else { return Ok(left) };
        let comparison = binary(op, left, self.sum()?);
        match self.operator(&COMPARISONS) {
            Some(_) => Err(self.mistake_at(self.next - 1, "comparisons do not chain; join them with `and`".into())),
            None => Ok(comparison),
        }
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&SUMS, |parser| parser.chain(&PRODUCTS, Self::atom))
    }

    fn chain(&mut self, table: &[(&str, Binary)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut left = operand(self)?;
        while let Some(op) = self.operator(table) {
            left = binary(op, left, operand(self)?);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Parsed {
        if self.eat("-") {
            return Ok(binary(Binary::Sub, Expr::Int(0), self.atom()?));
        }
        if self.eat("(") {
            let inner = self.conditional()?;
            return self.require(")").map(|()| inner);
        }
        let (at, word) = (self.next, self.peek());
        if !word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
            return Err(self.expected("a number, a name or `(`"));
        }
        self.next += 1;
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            let wrong = |_| self.mistake_at(at, format!("{word:.64} is not a 64-bit integer"));
            return word.replace('_', "").parse().map(Expr::Int).map_err(wrong);
        }
        if self.eat("(") {
            return self.call(at, word);
        }
        match (word, self.names.iter().find(|(name, _)| *name == word)) {
            (_, Some((_, meaning))) => Ok(meaning.clone()),
            ("true" | "false", _) => Ok(Expr::Int((word == "true").into())),
            _ => {
                let known: Vec<&str> = self.names.iter().map(|entry| entry.0).collect();
                Err(self.mistake_at(at, unknown("name", word, &known)))
            }
        }
    }

    fn call(&mut self, at: usize, function: &str) -> Parsed {
        if !FUNCTIONS.contains(&function) {
            return Err(self.mistake_at(at, unknown("function", function, &FUNCTIONS)));
        }
        let first = self.conditional()?;
        let mut rest = Vec::new();
        while self.eat(",") {
            rest.push(self.conditional()?);
        }
        self.require(")")?;
        let fold = |ops: &[Binary]| {
            rest.iter().zip(ops.iter().cycle()).fold(first.clone(), |a, (b, &op)| binary(op, a, b.clone()))
        };
        let count = match (function, rest.len() + 1) {
            ("min", 2..) => return Ok(fold(&[Binary::Min])),
            ("max", 2..) => return Ok(fold(&[Binary::Max])),
            ("clamp", 3) => return Ok(fold(&[Binary::Max, Binary::Min])),
            ("cdiv", 2) => return Ok(fold(&[Binary::Cdiv])),
            ("next_pow2", 1) => return Ok(Expr::Unary(Unary::NextPow2, Box::new(first))),
            ("prev_pow2", 1) => return Ok(Expr::Unary(Unary::PrevPow2, Box::new(first))),
            ("min" | "max", _) => "two or more arguments",
            ("clamp", _) => "three arguments: a value, the lowest and the highest",
            ("cdiv", _) => "two arguments",
            _ => "one argument",
        };
        Err(self.mistake_at(at, format!("{function} takes {count}")))
    }
}
