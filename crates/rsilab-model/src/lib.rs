//! The gateway to language models: OpenAI-compatible servers and Anthropic's.
//!
//! Invariant: this is the only code that holds a key, and nothing that it returns contains one. It retries in exactly
//! one layer, and sends no parameter that the user or the caller did not set. It knows nothing of budgets.

mod anthropic;
mod completion;
mod gateway;
mod keys;
mod openai;
mod rejection;
mod route;

pub use completion::{Completion, Prompt};
pub use gateway::{Exchange, Fault, Gateway};
pub use keys::permit_keys;
