//! Code in any language but Starlark, contained by bubblewrap: no network, a clean environment, only its own files.

mod bubblewrap;
mod dialogue;
mod interpreter;
mod jail;
mod language;
mod wire;

pub use self::bubblewrap::visible_paths;
pub use self::dialogue::Dialogue;
pub use self::interpreter::Interpreter;
pub use self::jail::{Jail, Job, Launcher, Start};
pub use self::language::Outside;
