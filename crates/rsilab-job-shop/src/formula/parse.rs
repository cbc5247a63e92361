//! From a formula's text to its instructions, with Python's precedence.

use rsilab_input::wording::{quoted, suggestion};

use super::{Feature, Formula, Operator, Register};

const MAX_CHARS: usize = 20_000;
const MAX_DEPTH: usize = 100;
const SYMBOLS: [&str; 14] = ["**", "<=", ">=", "==", "!=", "+", "-", "*", "/", "<", ">", "(", ")", ","];
const FUNCTIONS: [(&str, Operator); 8] = [
    ("min", Operator::Min),
    ("max", Operator::Max),
    ("abs", Operator::Abs),
    ("sqrt", Operator::Sqrt),
    ("exp", Operator::Exp),
    ("log", Operator::Log),
    ("tanh", Operator::Tanh),
    ("pow", Operator::Power),
];

type Parsed = Result<Register, String>;

struct Parser<'t> {
    text: &'t str,
    /// It starts at the next token.
    rest: &'t str,
    depth: usize,
    formula: Formula,
}

pub fn parse(text: &str, formula: Formula) -> Result<Formula, String> {
    if text.len() > MAX_CHARS {
        return Err(format!("the formula is longer than {MAX_CHARS} characters"));
    }
    let mut parser = Parser { text, rest: text, depth: 0, formula };
    parser.advance(0);
    let result = parser.conditional()?;
    if parser.rest.is_empty() { Ok(Formula { result, ..parser.formula }) } else { Err(parser.lacks("an operator")) }
}

impl<'t> Parser<'t> {
    /// Empty at the end.
    fn token(&self) -> &'t str {
        let rest = self.rest;
        let is_number = rest.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        let is_in_word = |(at, letter): &(usize, char)| {
            let is_exponent_sign = is_number && "+-".contains(*letter) && rest[..*at].ends_with(['e', 'E']);
            letter.is_alphanumeric() || "_.".contains(*letter) || is_exponent_sign
        };
        match rest.char_indices().find(|it| !is_in_word(it)) {
            Some((0, letter)) => {
                SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)).unwrap_or(&rest[..letter.len_utf8()])
            }
            Some((end, _)) => &rest[..end],
            None => rest,
        }
    }

    /// Also past the spaces and comments that follow.
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.rest.starts_with(token) && self.token() == token;
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    fn take_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(token, _)| self.take(token)).map(|(_, meaning)| *meaning)
    }

    fn require(&mut self, token: &str) -> Result<(), String> {
        if self.take(token) { Ok(()) } else { Err(self.lacks(&quoted(token))) }
    }

    fn lacks(&self, wanted: &str) -> String {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        match self.token() {
            "" => format!("the formula ends where it needs {wanted}"),
            "^" => format!("the formula has \"^\" at character {position}: write a power with **"),
            token => format!("the formula has {} at character {position}, where it needs {wanted}", quoted(token)),
        }
    }

    fn nested(&mut self, part: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(format!("the formula nests more than {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let parsed = part(self);
        self.depth -= 1;
        parsed
    }

    fn conditional(&mut self) -> Parsed {
        let value = self.comparison()?;
        if !self.take("if") {
            return Ok(value);
        }
        let condition = self.comparison()?;
        self.require("else")?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(self.formula.apply(Operator::Choose, &[condition, value, otherwise]))
    }

    /// As in Python, `a < b < c` holds if both comparisons do.
    fn comparison(&mut self) -> Parsed {
        use Operator::{Equal, Less, LessOrEqual, NotEqual};
        const SIGNS: [(&str, (Operator, bool)); 6] = [
            ("<", (Less, false)),
            ("<=", (LessOrEqual, false)),
            (">", (Less, true)),
            (">=", (LessOrEqual, true)),
            ("==", (Equal, false)),
            ("!=", (NotEqual, false)),
        ];
        let (mut left, mut all) = (self.sum()?, None);
        while let Some((operator, is_reversed)) = self.take_one_of(&SIGNS) {
            let right = self.sum()?;
            let holds = self.formula.apply(operator, &if is_reversed { [right, left] } else { [left, right] });
            all = Some(all.map_or(holds, |earlier| self.formula.apply(Operator::Min, &[earlier, holds])));
            left = right;
        }
        Ok(all.unwrap_or(left))
    }

    fn sum(&mut self) -> Parsed {
        self.chain(Self::product, &[("+", Operator::Add), ("-", Operator::Subtract)])
    }

    fn product(&mut self) -> Parsed {
        self.chain(Self::signed, &[("*", Operator::Multiply), ("/", Operator::Divide)])
    }

    fn chain(&mut self, part: fn(&mut Self) -> Parsed, signs: &[(&str, Operator)]) -> Parsed {
        let mut left = part(self)?;
        while let Some(operator) = self.take_one_of(signs) {
            let right = part(self)?;
            left = self.formula.apply(operator, &[left, right]);
        }
        Ok(left)
    }

    fn signed(&mut self) -> Parsed {
        if let Some(is_negative) = self.take_one_of(&[("-", true), ("+", false)]) {
            let value = self.nested(Self::signed)?;
            return Ok(if is_negative { self.formula.apply(Operator::Negate, &[value]) } else { value });
        }
        let base = self.atom()?;
        if !self.take("**") {
            return Ok(base);
        }
        let exponent = self.nested(Self::signed)?;
        Ok(self.formula.apply(Operator::Power, &[base, exponent]))
    }

    fn atom(&mut self) -> Parsed {
        if self.take("(") {
            let value = self.nested(Self::conditional)?;
            return self.require(")").map(|()| value);
        }
        let token = self.token();
        if !token.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            let number = token.parse().map_err(|_| self.lacks("a number, a feature or a bracket"))?;
            self.advance(token.len());
            return Ok(self.formula.constant(number));
        }
        self.advance(token.len());
        if self.take("(") {
            return self.call(token.strip_prefix("math.").unwrap_or(token));
        }
        let feature = token.parse().map_err(|_| unknown("feature", token, &Vec::from_iter(Feature::names())))?;
        Ok(self.formula.feature(feature))
    }

    fn call(&mut self, name: &str) -> Parsed {
        let Some(&(_, operator)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            return Err(unknown("function", name, &FUNCTIONS.map(|(known, _)| known)));
        };
        let mut arguments = vec![self.nested(Self::conditional)?];
        while self.take(",") && self.token() != ")" {
            arguments.push(self.nested(Self::conditional)?);
        }
        self.require(")")?;
        match (operator, &arguments[..]) {
            (Operator::Min | Operator::Max, [first, others @ ..]) if !others.is_empty() => {
                Ok(others.iter().fold(*first, |so_far, next| self.formula.apply(operator, &[so_far, *next])))
            }
            (Operator::Min | Operator::Max, _) => Err(format!("`{name}` takes two or more values")),
            (Operator::Power, [_, _]) => Ok(self.formula.apply(operator, &arguments)),
            (Operator::Power, _) => Err(format!("`{name}` takes two values")),
            (_, [_]) => Ok(self.formula.apply(operator, &arguments)),
            _ => Err(format!("`{name}` takes one value")),
        }
    }
}

fn unknown(sort: &str, name: &str, known: &[&str]) -> String {
    let hint = suggestion(name, known.iter().copied());
    let hint = if hint.is_empty() { format!(" There are {}", known.join(", ")) } else { hint };
    format!("the formula names {}, which is no {sort}.{hint}", quoted(name))
}
