//! The sources of truth that score a program.
