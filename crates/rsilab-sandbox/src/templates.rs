//! Templates: sandboxes that only start Python and import packages, so that every worker's sandboxes are forks of them.
//!
//! Invariant: they only save time. A request that is dropped, for any cause, leaves its worker to start a whole sandbox.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use serde::{Deserialize, Serialize};

use crate::confine::{inherit_socket, pass_descriptor, receive_descriptor, send_with_descriptors};
use crate::worker_process::wait_or_kill;
use crate::{Installation, boot, bubblewrap};

/// Tells a worker which of its descriptors leads here.
const VARIABLE: &str = "RSILAB_TEMPLATES";
/// Each holds its packages in memory until the command ends.
const MAX_TEMPLATES: usize = 32;

/// The runner's side. Dropping it ends the templates and their copies.
pub struct Templates {
    for_workers: UnixStream,
    thread: Option<JoinHandle<()>>,
}

/// A worker's side.
pub struct TemplateClient(UnixStream);

#[derive(Serialize, Deserialize)]
pub(crate) struct CopyRequest {
    pub template: TemplateSpec,
    /// Further modules, each with its text.
    pub library: Vec<(String, String)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct TemplateSpec {
    pub bwrap: PathBuf,
    pub python: Installation,
    pub packages: Vec<String>,
}

struct Template {
    spec: TemplateSpec,
    process: Child,
    control: UnixStream,
    /// The modules whose text it has been sent.
    modules: HashSet<String>,
}

impl Templates {
    pub fn start() -> io::Result<Self> {
        let (requests, for_workers) = UnixStream::pair()?;
        let thread = std::thread::Builder::new().spawn(move || {
            let mut templates = Vec::new();
            while let Ok(socket) = receive_descriptor(&requests) {
                let _ = pass_on(socket.into(), &mut templates);
            }
        })?;
        Ok(Self { for_workers, thread: Some(thread) })
    }

    /// For this process's own sandboxes.
    pub fn client(&self) -> io::Result<TemplateClient> {
        self.for_workers.try_clone().map(TemplateClient)
    }

    pub(crate) fn offer_to(&self, worker: &mut Command) -> io::Result<()> {
        let number = pass_descriptor(worker, self.for_workers.try_clone()?.into());
        worker.env(VARIABLE, number.to_string());
        Ok(())
    }
}

impl Drop for Templates {
    fn drop(&mut self) {
        // Waiting credits us with the CPU time of all that ran in them.
        let _ = self.for_workers.shutdown(Shutdown::Write);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The socket says which template it wants, and then becomes the control socket of a copy.
fn pass_on(socket: UnixStream, templates: &mut Vec<Template>) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&socket).read_line(&mut line)?;
    let CopyRequest { template: spec, library } = serde_json::from_str(&line)?;
    let position = templates.iter().position(|template| template.spec == spec).unwrap_or(templates.len());
    if position == MAX_TEMPLATES {
        return Ok(());
    } else if position == templates.len() {
        templates.push(Template::start(spec)?);
    }
    let Template { control, modules, .. } = &mut templates[position];
    // A template reads nothing while it imports, so many long requests would hold up those for other templates.
    let text_once = |(name, text): (String, String)| (name.clone(), modules.insert(name).then_some(text));
    boot::send(control, &Vec::from_iter(library.into_iter().map(text_once)), &[socket])
}

impl Template {
    fn start(spec: TemplateSpec) -> io::Result<Self> {
        let mut command = bubblewrap::template_command(&spec.bwrap, &spec.python, bubblewrap::user(0))?;
        // In a group of its own, it does not get the terminal's Ctrl-C.
        command.process_group(0).stderr(Stdio::null());
        let (process, control) = boot::spawn(command, &spec.python)?;
        // One that has failed stays listed, so that it is not tried again.
        let _ = boot::send(&control, &boot::template_setup(&spec.packages), &[]);
        Ok(Self { spec, process, control, modules: HashSet::new() })
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        wait_or_kill(&mut self.process);
    }
}

impl TemplateClient {
    /// A worker calls this once, before it starts any process.
    pub fn inherit() -> Option<Self> {
        inherit_socket(std::env::var(VARIABLE).ok()?.parse().ok()?).ok().map(Self)
    }

    /// Returns the control socket of a new copy, which closes if there is none.
    pub(crate) fn request(&self, request: &CopyRequest) -> io::Result<UnixStream> {
        let (mut ours, theirs) = UnixStream::pair()?;
        send_with_descriptors(&self.0, b".", &[theirs.as_fd()])?;
        drop(theirs);
        ours.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes())?;
        Ok(ours)
    }
}
