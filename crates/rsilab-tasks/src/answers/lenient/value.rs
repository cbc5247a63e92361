//! The value of a formula at one point: exact while it stays rational, and otherwise a complex float.

use std::f64::consts::{E, PI};

use num_bigint::BigInt;
use num_complex::Complex64;
use num_rational::BigRational;
use num_traits::{One, Pow, Signed, ToPrimitive, Zero};
use rsilab_record::Seed;

use super::syntax::Node;

/// No exact value grows past this, so that no answer takes long to check.
const MAX_BITS: u64 = 16_000;
const MAX_FACTORS: u32 = 1_000;
/// Floats count as equal within this share of their size.
const ROUNDING: f64 = 1e-11;
/// Larger floats could differ by whole units within that share.
const MAX_FLOAT: f64 = 1e9;

#[derive(Clone, Debug)]
pub enum Value {
    Exact(BigRational),
    Float(Complex64),
}

impl Value {
    pub fn float(&self) -> Complex64 {
        match self {
            Self::Exact(value) => value.to_f64().unwrap_or(f64::NAN).into(),
            Self::Float(value) => *value,
        }
    }

    pub fn equals(&self, other: &Self) -> bool {
        if let (Self::Exact(a), Self::Exact(b)) = (self, other) {
            return a == b;
        }
        let (a, b) = (self.float(), other.float());
        // A sum that cancels leaves a little over.
        let size = if a.is_zero() || b.is_zero() { 1e-3 } else { a.norm().max(b.norm()) };
        size <= MAX_FLOAT && (a - b).norm() <= ROUNDING * size
    }

    fn exact(&self) -> Option<&BigRational> {
        if let Self::Exact(value) = self { Some(value) } else { None }
    }

    fn count(&self) -> Option<u32> {
        self.exact().filter(|value| value.is_integer())?.to_u32().filter(|count| *count <= MAX_FACTORS)
    }
}

/// Each `point` gives every variable another value. Odd ones give negative values.
pub fn value_at(node: &Node, point: u64) -> Option<Value> {
    let value = match node {
        Node::Number { value, is_float: false } => Value::Exact(value.clone()),
        Node::Number { value, .. } => Value::Float(value.to_f64()?.into()),
        Node::Name(name) => match name.as_str() {
            "π" => Value::Float(PI.into()),
            "e" => Value::Float(E.into()),
            "i" => Value::Float(Complex64::I),
            "∞" => return None,
            _ => {
                let numerator = 500 + (Seed::new(point).named(name).stream().bits() % 2_500) as i64;
                Value::Exact(BigRational::new(numerator.into(), if point % 2 == 1 { -1009 } else { 1009 }.into()))
            }
        },
        Node::Apply(operator, operands) => {
            let values: Vec<Value> = operands.iter().map(|operand| value_at(operand, point)).collect::<Option<_>>()?;
            let is_in_degrees = matches!(operands[..], [Node::Apply("°", _)]) && *operator != "neg";
            match exactly(operator, &values) {
                Some(value) => Value::Exact(value),
                None if is_in_degrees => Value::Float(roughly(operator, &[values[0].float() * PI / 180.0])?),
                None => Value::Float(roughly(operator, &Vec::from_iter(values.iter().map(Value::float)))?),
            }
        }
        _ => return None,
    };
    match &value {
        Value::Exact(exact) => bits(exact) <= MAX_BITS,
        Value::Float(float) => float.is_finite(),
    }
    .then_some(value)
}

fn bits(value: &BigRational) -> u64 {
    value.numer().bits() + value.denom().bits()
}

fn exactly(operator: &str, values: &[Value]) -> Option<BigRational> {
    let exact: Vec<&BigRational> = values.iter().map(Value::exact).collect::<Option<_>>()?;
    let product = |factors: std::ops::RangeInclusive<u32>| factors.map(BigInt::from).product::<BigInt>();
    Some(match (operator, &exact[..]) {
        ("+", terms) => terms
            .iter()
            .try_fold(BigRational::zero(), |sum, term| Some(sum + *term).filter(|sum| bits(sum) <= MAX_BITS))?,
        ("neg", [a]) => -*a,
        ("°", [a]) => (*a).clone(),
        ("abs", [a]) => a.abs(),
        ("floor", [a]) => a.floor(),
        ("ceil", [a]) => a.ceil(),
        ("*", [a, b]) => *a * *b,
        ("/", [a, b]) if !b.is_zero() => *a / *b,
        ("^", [a, b]) if b.is_integer() && !a.is_zero() => {
            Pow::pow(*a, b.to_i32().filter(|power| u64::from(power.unsigned_abs()) * (bits(a) - 1) <= MAX_BITS)?)
        }
        ("!", [_]) => product(1..=values[0].count()?).into(),
        ("binom", [_, _]) => {
            let (all, some) = (values[0].count()?, values[1].count()?);
            BigRational::new(product(all.checked_sub(some)? + 1..=all), product(1..=some))
        }
        _ => return None,
    })
}

fn roughly(operator: &str, values: &[Complex64]) -> Option<Complex64> {
    // A negative zero would put a root or a logarithm on its other branch.
    let values = Vec::from_iter(values.iter().map(|value| value + Complex64::zero()));
    Some(match (operator, &values[..]) {
        ("+", terms) => terms.iter().sum(),
        ("neg", [a]) => -a,
        ("°", [a]) => *a,
        ("abs", [a]) => a.norm().into(),
        ("floor", [a]) => a.re.floor().into(),
        ("ceil", [a]) => a.re.ceil().into(),
        ("*", [a, b]) => a * b,
        ("/", [a, b]) => a / b,
        ("^", [a, b]) if b.is_one() => *a,
        // A power too small for a float must not pass for zero.
        ("^", [a, b]) => Some(a.powc(*b)).filter(|power| !power.is_zero() || a.is_zero())?,
        ("root", [a, degree]) if a.im == 0.0 && a.re < 0.0 && degree.re % 2.0 == 1.0 => -(-a).powc(degree.inv()),
        ("root", [a, degree]) => a.powc(degree.inv()),
        ("sin", [a]) => a.sin(),
        ("cos", [a]) => a.cos(),
        ("tan", [a]) => a.tan(),
        ("cot", [a]) => a.tan().inv(),
        ("sec", [a]) => a.cos().inv(),
        ("csc", [a]) => a.sin().inv(),
        ("arcsin", [a]) => a.asin(),
        ("arccos", [a]) => a.acos(),
        ("arctan", [a]) => a.atan(),
        ("exp", [a]) => a.exp(),
        ("ln", [a]) => a.ln(),
        ("log", [a]) => a.log10(),
        _ => return None,
    })
}
