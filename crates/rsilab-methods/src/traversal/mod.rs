//! Proofwild's method language, its evaluator and its model, byte for byte.

mod comparison;
mod evaluation;
mod model;
mod program;

pub use comparison::{Comparison, ComparisonInput};
pub use evaluation::TraversalEvaluation;
pub use model::{Example, TraversalModel};
pub use program::{Traversal, TraversalProgram};
