//! Questions with one right answer.

pub mod judge;
mod quantity;
