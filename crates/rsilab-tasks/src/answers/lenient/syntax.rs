//! Parses a formula in LaTeX, or as people type one, once its markup is gone.

use num_rational::BigRational;

use super::markup::ROW_END;
use super::quantities::{decimal, is_float};
use super::{Pattern, pattern};

const MAX_TOKENS: usize = 400;
const MAX_DEPTH: usize = 40;
pub const FUNCTIONS: [&str; 16] = [
    "sqrt", "sin", "cos", "tan", "cot", "sec", "csc", "arcsin", "arccos", "arctan", "ln", "log", "exp", "abs", "floor",
    "ceil",
];

const SHORT_WORDS: [&str; 12] = ["so", "it", "is", "we", "to", "of", "in", "the", "get", "are", "not", "for"];

static TOKEN: Pattern = pattern!(
    r"\\(?:begin|end)\{\w*matrix\}|\\begin\{array\}\{\w*\}|\\end\{array\}|\\[{}]|\\[a-zA-Z]+|[a-zA-Z]+",
    r"|[0-9]*\.[0-9]+|[0-9]+|\*\*|[<>!]=|\S",
);

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Number {
        value: BigRational,
        is_float: bool,
    },
    /// A variable, or one of `π`, `e`, `i` and `∞`.
    Name(String),
    /// A function, or one of `+`, `*`, `/`, `^`, `!`, `°`, `neg` and `binom`.
    Apply(&'static str, Vec<Node>),
    /// A point or an interval, with its brackets.
    Tuple([char; 2], Vec<Node>),
    /// Items between bare commas.
    List(Vec<Node>),
    Set(Vec<Node>),
    Union(Vec<Node>),
    Matrix(Vec<Vec<Node>>),
    /// The sides, and the signs between them.
    Relation(Vec<Node>, Vec<char>),
}

/// `plus_or_minus` is the sign that `±` stands for.
pub fn parse(text: &str, plus_or_minus: &'static str) -> Option<Node> {
    let mut tokens = Vec::new();
    for token in TOKEN.find_iter(text).map(|token| token.as_str()).take(MAX_TOKENS + 1) {
        match token {
            "**" => tokens.push("^"),
            "<=" => tokens.push("≤"),
            ">=" => tokens.push("≥"),
            "!=" => tokens.push("≠"),
            "±" => tokens.push(plus_or_minus),
            "pi" => tokens.push("π"),
            "inf" | "infinity" | "oo" => tokens.push("∞"),
            "U" => tokens.push("∪"),
            "and" | "or" | ";" => tokens.extend(Some(",").filter(|comma| tokens.last() != Some(comma))),
            "¤" => {}
            _ if function(token).is_some() || !token.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                tokens.push(token);
            }
            // A longer run of letters is a word, and no product.
            _ if token.len() > 3 || SHORT_WORDS.contains(&&*token.to_lowercase()) => return None,
            _ => tokens.extend((0..token.len()).map(|at| &token[at..=at])),
        }
    }
    let mut parser = Parser { tokens: &tokens, depth: 0, is_in_bars: false };
    let node = one_or(parser.items()?, Node::List);
    (parser.tokens.is_empty() && tokens.len() <= MAX_TOKENS).then_some(node)
}

fn function(token: &str) -> Option<&'static str> {
    FUNCTIONS.into_iter().find(|name| *name == token.trim_start_matches('\\'))
}

fn one_or(mut items: Vec<Node>, several: impl FnOnce(Vec<Node>) -> Node) -> Node {
    if items.len() == 1 { items.remove(0) } else { several(items) }
}

fn apply<const N: usize>(operator: &'static str, operands: [Node; N]) -> Node {
    Node::Apply(operator, operands.into())
}

fn whole(value: i32) -> Node {
    Node::Number { value: BigRational::from_integer(value.into()), is_float: false }
}

fn is_whole(node: &Node) -> bool {
    matches!(node, Node::Number { value, .. } if value.is_integer())
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    depth: usize,
    is_in_bars: bool,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.first().copied().unwrap_or_default()
    }

    fn next(&mut self) -> Option<&'a str> {
        self.tokens.split_off_first().copied()
    }

    fn takes(&mut self, token: &str) -> bool {
        self.peek() == token && self.next().is_some()
    }

    fn separated(&mut self, separator: &str, item: fn(&mut Self) -> Option<Node>) -> Option<Vec<Node>> {
        let mut items = vec![item(self)?];
        while self.takes(separator) {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn items(&mut self) -> Option<Vec<Node>> {
        self.separated(",", Self::relation)
    }

    fn relation(&mut self) -> Option<Node> {
        let side = |parser: &mut Self| Some(one_or(parser.separated("∪", Self::sum)?, Node::Union));
        let (mut sides, mut signs) = (vec![side(self)?], Vec::new());
        while let Some(sign) = self.peek().chars().next().filter(|sign| "=<>≤≥≠∈≈".contains(*sign)) {
            self.next();
            let next = side(self)?;
            // What follows an exact answer as its rounding is no part of it.
            if sign != '≈' || sides.len() == 1 && matches!(sides[0], Node::Name(_)) {
                sides.push(next);
                signs.push(if sign == '≈' { '=' } else { sign });
            }
        }
        Some(one_or(sides, |sides| Node::Relation(sides, signs)))
    }

    fn sum(&mut self) -> Option<Node> {
        let mut terms = vec![self.term()?];
        while matches!(self.peek(), "+" | "-") {
            terms.push(self.term()?);
        }
        Some(one_or(terms, |terms| Node::Apply("+", terms)))
    }

    fn term(&mut self) -> Option<Node> {
        if self.takes("-") {
            return Some(apply("neg", [self.nested(Self::term)?]));
        }
        self.takes("+");
        let mut product = self.power()?;
        loop {
            product = if self.takes("*") {
                apply("*", [product, self.signed()?])
            } else if self.takes("/") {
                apply("/", [product, self.signed()?])
            } else if self.starts_factor() {
                let follows_whole = is_whole(&product) && self.peek() == r"\frac";
                let factor = self.power()?;
                let is_mixed =
                    follows_whole && matches!(&factor, Node::Apply("/", parts) if parts.iter().all(is_whole));
                apply(if is_mixed { "+" } else { "*" }, [product, factor])
            } else {
                return Some(product);
            };
        }
    }

    /// A number is left out, since `1 2` is no product.
    fn starts_factor(&self) -> bool {
        let token = self.peek();
        let is_closing = token == r"\}" || token.starts_with(r"\end");
        token.starts_with(|first: char| first.is_alphabetic() || "({\\⌊⌈".contains(first)) && !is_closing
            || token == "|" && !self.is_in_bars
    }

    fn signed(&mut self) -> Option<Node> {
        if self.takes("-") { Some(apply("neg", [self.nested(Self::signed)?])) } else { self.power() }
    }

    fn power(&mut self) -> Option<Node> {
        let mut base = self.nested(Self::atom)?;
        loop {
            base = match self.peek() {
                "!" => apply("!", [base]),
                "°" => apply("°", [base]),
                "%" => apply("/", [base, whole(100)]),
                _ => break,
            };
            self.next();
        }
        if self.takes("^") { Some(apply("^", [base, self.nested(Self::signed)?])) } else { Some(base) }
    }

    fn nested(&mut self, part: fn(&mut Self) -> Option<Node>) -> Option<Node> {
        self.depth += 1;
        let node = if self.depth > MAX_DEPTH { None } else { part(self) };
        self.depth -= 1;
        node
    }

    fn closed_by(&mut self, end: &str) -> Option<Node> {
        self.sum().filter(|_| self.takes(end))
    }

    fn atom(&mut self) -> Option<Node> {
        let token = self.next()?;
        Some(match token {
            "(" | "[" => {
                let items = self.items()?;
                let end = self.next().filter(|end| matches!(*end, ")" | "]"))?;
                let brackets = [token.chars().next()?, end.chars().next()?];
                one_or(items, |items| Node::Tuple(brackets, items))
            }
            "{" => one_or(self.items().filter(|_| self.takes("}"))?, Node::Set),
            "∅" => Node::Set(Vec::new()),
            r"\{" if self.takes(r"\}") => Node::Set(Vec::new()),
            r"\{" => Node::Set(self.items().filter(|_| self.takes(r"\}"))?),
            "⌊" => apply("floor", [self.closed_by("⌋")?]),
            "⌈" => apply("ceil", [self.closed_by("⌉")?]),
            "|" => {
                self.is_in_bars = true;
                let inner = self.closed_by("|");
                self.is_in_bars = false;
                apply("abs", [inner?])
            }
            r"\frac" => apply("/", [self.nested(Self::atom)?, self.nested(Self::atom)?]),
            r"\binom" => apply("binom", [self.nested(Self::atom)?, self.nested(Self::atom)?]),
            _ if token.starts_with(r"\begin") => self.matrix()?,
            _ if let Some(name) = function(token) => self.call(name)?,
            _ if let Some(value) = decimal(token) => Node::Number { value, is_float: is_float(token) },
            _ if token.trim_start_matches('\\').starts_with(|it: char| it.is_alphabetic() || it == '∞') => {
                let subscript = if self.takes("_") { format!("{:?}", self.nested(Self::atom)?) } else { String::new() };
                // What an unknown command does to its argument is not known either.
                (!(token.starts_with('\\') && self.peek() == "{")).then(|| Node::Name(token.to_owned() + &subscript))?
            }
            _ => return None,
        })
    }

    fn call(&mut self, name: &'static str) -> Option<Node> {
        if name == "sqrt" {
            let degree = if self.takes("[") { self.closed_by("]")? } else { whole(2) };
            return Some(apply("root", [self.nested(Self::atom)?, degree]));
        }
        let base = if self.takes("_") { Some(self.nested(Self::atom)?) } else { None };
        let exponent = if self.takes("^") { Some(self.nested(Self::atom)?).filter(is_whole) } else { Some(whole(1)) }?;
        let is_enclosed = matches!(self.peek(), "(" | "{");
        let mut argument = if is_enclosed { self.nested(Self::atom)? } else { self.signed()? };
        while !is_enclosed && self.starts_factor() && function(self.peek()).is_none() {
            argument = apply("*", [argument, self.power()?]);
        }
        let value = match base {
            Some(base) => apply("/", [apply("ln", [argument]), apply("ln", [base])]),
            None => apply(name, [argument]),
        };
        Some(apply("^", [value, exponent]))
    }

    fn matrix(&mut self) -> Option<Node> {
        let mut rows = Vec::new();
        while !self.peek().starts_with(r"\end") {
            rows.push(self.separated("&", Self::sum)?);
            self.takes(&ROW_END.to_string());
        }
        self.next().map(|_| Node::Matrix(rows))
    }
}
