//! Kernels for low-autocorrelation binary sequences.
