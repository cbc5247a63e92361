//! The broker: an improver's only route to programs, trials, models and cases. It checks, charges and logs each call.
//!
//! Invariant: a call that passes the ceiling answers nothing. It is charged all that was left, or for tokens, which
//! are real money, all that it used. The broker knows nothing of arms or claims, and nothing of any case outside its
//! workers' dataset.

mod account;
mod call;
mod evaluate;
mod frame;
mod serve;
mod session;
mod transcript;

pub use self::account::Broker;
pub use self::call::EvaluateCall;
pub use self::frame::Frame;
pub use self::transcript::{Rerun, Transcript};
