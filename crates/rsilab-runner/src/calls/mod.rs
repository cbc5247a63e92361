//! Calls that cannot be recomputed: a model's reply, a command's output, and the results of a judge that is not pure.
//!
//! Invariant: a call is known by its run, the digest of its request and how many such requests the run made before,
//! never by its order of arrival. A reply is on disk before anyone sees it, so an attempt that runs again after a crash
//! gets the same replies and pays for none twice. Replay never calls a model.

mod account;
mod model_call;
mod run;
mod source;

pub use self::model_call::{ModelCall, Question};
pub use self::run::{RecordedCall, RunCalls};
pub use self::source::ReplySource;
