//! Code in any language but Starlark, contained by bubblewrap: no network, a clean environment, only its own files.

pub(crate) mod bubblewrap;
mod dialogue;
mod interpreter;
mod jail;
mod language;
mod launcher;
mod wire;

pub use self::bubblewrap::visible_paths;
pub use self::dialogue::Dialogue;
pub use self::interpreter::Interpreter;
pub use self::jail::{Jail, Job, Start};
pub use self::language::Outside;
pub use self::launcher::{Launcher, Trouble};
