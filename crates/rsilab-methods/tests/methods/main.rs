//! One test program, so that the library is linked once.

mod exchange;
mod fuzz;
mod http;
mod learning;
mod search;
mod support;
mod vectors;
mod weaknesses;
