//! Code in any language but Starlark, contained by bubblewrap: no network, a clean environment, only its own files.

pub(crate) mod bubblewrap;
mod dialogue;
mod fork_server;
mod installation;
mod interpreter;
mod jail;
mod language;
mod launcher;
mod wire;

pub use self::bubblewrap::visible_paths;
pub use self::dialogue::Dialogue;
pub use self::fork_server::CLIENT;
pub use self::installation::{Installation, Named};
pub use self::interpreter::{Interpreter, Unusable};
pub use self::jail::{Jail, Job, Start};
pub use self::language::Outside;
pub use self::launcher::{Launcher, Trouble};
pub use crate::monitor::Target;
