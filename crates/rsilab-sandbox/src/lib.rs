//! Runs untrusted programs and improvers under limits.
