//! The gateway to language models: OpenAI-compatible servers and Anthropic's.
//!
//! Invariant: this is the only code that holds a key, and nothing that it returns contains one. It retries in exactly
//! one layer, and sends no parameter that the user or the caller did not set. It knows nothing of budgets.

mod anthropic;
mod completion;
mod content;
mod format;
#[cfg(test)]
mod fuzz;
mod gateway;
mod keys;
mod openai;
mod passed;
mod prompt;
mod reasoning;
mod rejection;
mod responses;
mod route;
mod slots;
mod stream;
mod transport;

pub use completion::Completion;
pub use format::Format;
pub use gateway::{Exchange, Fault, Gateway, Totals};
pub use keys::permit_keys;
pub use passed::{Presentation, list_models};
pub use prompt::Prompt;
pub use reasoning::blank as blank_reasoning;
