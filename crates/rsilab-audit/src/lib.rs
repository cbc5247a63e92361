//! Evidence in, findings and claims out.
