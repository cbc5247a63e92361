//! A priority formula: an expression in Python's syntax over the features of a waiting operation.
//!
//! Invariant: its value has the same bits on every machine, and takes time in proportion to its length.

mod parse;

use strum::EnumCount;

use super::features::Feature;

/// Operations are valued this many at a time, which shares the cost of following the instructions.
pub const LANES: usize = 4;
pub type Lanes = [f64; LANES];

#[derive(Clone, Copy, Debug)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    Negate,
    Abs,
    Sqrt,
    Exp,
    Log,
    Tanh,
    /// The second operand where the first is not 0, and else the third.
    Choose,
}

/// An index into a formula's registers, of which the first hold the features.
type Register = usize;

#[derive(Debug)]
struct Instruction {
    operator: Operator,
    operands: [Register; 3],
    result: Register,
}

#[derive(Debug)]
pub struct Formula {
    features: Vec<Feature>,
    registers: Vec<Lanes>,
    instructions: Vec<Instruction>,
    result: Register,
}

impl Formula {
    /// The error is a sentence without its full stop.
    pub fn compile(text: &str) -> Result<Self, String> {
        let registers = vec![[0.0; LANES]; Feature::COUNT];
        parse::parse(text, Self { features: Vec::new(), registers, instructions: Vec::new(), result: 0 })
    }

    /// Gives one lane the features of an operation. Only those that the formula names are asked for.
    pub fn set_lane(&mut self, lane: usize, value_of: impl Fn(Feature) -> f64) {
        for &feature in &self.features {
            self.registers[feature as usize][lane] = value_of(feature);
        }
    }

    pub fn evaluate(&mut self) -> Lanes {
        let registers = &mut self.registers[..];
        for &Instruction { operator, operands: [a, b, c], result } in &self.instructions {
            let (a, b) = (registers[a], registers[b]);
            registers[result] = match operator {
                Operator::Add => by_lane(a, b, |a, b| a + b),
                Operator::Subtract => by_lane(a, b, |a, b| a - b),
                Operator::Multiply => by_lane(a, b, |a, b| a * b),
                Operator::Divide => by_lane(a, b, |a, b| a / b),
                Operator::Power => by_lane(a, b, libm::pow),
                // Unlike those of `f64`, these two do not hide a NaN.
                Operator::Min => by_lane(a, b, |a, b| if a < b || a.is_nan() { a } else { b }),
                Operator::Max => by_lane(a, b, |a, b| if a > b || a.is_nan() { a } else { b }),
                Operator::Less => by_lane(a, b, |a, b| f64::from(a < b)),
                Operator::LessOrEqual => by_lane(a, b, |a, b| f64::from(a <= b)),
                Operator::Equal => by_lane(a, b, |a, b| f64::from(a == b)),
                Operator::NotEqual => by_lane(a, b, |a, b| f64::from(a != b)),
                Operator::Negate => a.map(|a| -a),
                Operator::Abs => a.map(f64::abs),
                Operator::Sqrt => a.map(f64::sqrt),
                Operator::Exp => a.map(libm::exp),
                Operator::Log => a.map(libm::log),
                Operator::Tanh => a.map(libm::tanh),
                Operator::Choose => std::array::from_fn(|at| if a[at] != 0.0 { b[at] } else { registers[c][at] }),
            };
        }
        registers[self.result]
    }

    fn feature(&mut self, feature: Feature) -> Register {
        if !self.features.contains(&feature) {
            self.features.push(feature);
        }
        feature as usize
    }

    fn constant(&mut self, value: f64) -> Register {
        self.registers.push([value; LANES]);
        self.registers.len() - 1
    }

    fn apply(&mut self, operator: Operator, given: &[Register]) -> Register {
        let result = self.constant(0.0);
        let operands = std::array::from_fn(|at| given.get(at).copied().unwrap_or_default());
        self.instructions.push(Instruction { operator, operands, result });
        result
    }
}

fn by_lane(a: Lanes, b: Lanes, function: impl Fn(f64, f64) -> f64) -> Lanes {
    std::array::from_fn(|at| function(a[at], b[at]))
}

#[cfg(test)]
mod tests;
