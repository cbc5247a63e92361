//! Isolation: processes that have no network, a clean environment, only their own files, and limits.
//!
//! Invariant: this crate knows nothing of `ctx`, judges, arms or budgets. A fault of the code that ran is a
//! [`rsilab_record::Failure`], and a fault of the machine is an [`InfraError`].

mod boot;
mod bubblewrap;
mod confine;
mod connection;
mod endpoint;
mod fork_server;
mod image_root;
pub mod images;
mod installation;
mod interpreter;
mod job;
mod launcher;
mod machine;
mod monitor;
mod preload;
mod running;
mod sandbox;
mod templates;
mod worker_process;
pub mod workspace;

pub use boot::CLIENT;
pub use bubblewrap::visible_paths;
pub use confine::{CpuLimit, confine, cpu_seconds, machine_memory_bytes};
pub use connection::{Connection, check_storable};
pub use endpoint::{CTX_URL, Clock, HttpRequest, HttpResponse, Service, URL as ENDPOINT_URL};
pub use installation::{Installation, InterpreterRequest};
pub use interpreter::{Interpreter, Unusable};
pub use job::{EntryPoint, Job};
pub use launcher::{InfraError, Launcher, MachineTools, SandboxTools};
pub use machine::{Ids, MACHINE_COMMAND, serve_machine};
pub use monitor::Target;
pub use preload::Preload;
pub use sandbox::Sandbox;
pub use templates::{TemplateClient, Templates};
pub use worker_process::{LineReader, LineWriter, WorkerExit, WorkerProcess};
