//! What the runner tells its user while it works.

use crate::error::Error;

pub trait Progress: Sync {
    fn begin(&self, phase: &str, chains: usize);
    /// Another fraction of one chain is done.
    fn advance(&self, share: f64);
    fn end(&self);
    fn warn(&self, warning: &str);
    fn tell(&self, line: &str);

    /// Text that may be wrapped.
    fn tell_paragraph(&self, text: &str) {
        self.tell(text);
    }
}

/// Hears what share of one chain is done. An error stops the chain after its current attempt.
pub type Advance<'a> = &'a mut dyn FnMut(f64) -> Result<(), Error>;
