//! A sandbox's first process, and the socket over which it takes orders.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::net::sockopt::socket_peercred;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::confine::receive_descriptor;
use crate::endpoint::Endpoint;
use crate::monitor::Target;
use crate::templates::{CopyRequest, TemplateSpec};
use crate::{Installation, Launcher, Preload, boot, bubblewrap};

/// For the fork server's own steps, which run no untrusted code.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct ForkServer {
    parent: Parent,
    control: BufReader<UnixStream>,
    /// What the fork server writes if it fails. Hanging up on it ends a copy.
    errors: UnixStream,
    /// `None` only while it starts.
    endpoint: Option<Endpoint>,
}

/// The process just outside the sandbox.
enum Parent {
    Bubblewrap(Child),
    /// Of a copy of the template that has imported these.
    Supervisor {
        pid: i32,
        packages: BTreeSet<&'static str>,
    },
}

#[derive(Default, Deserialize)]
pub(crate) struct RunReport {
    /// The exit code, or minus the signal.
    pub status: i32,
    /// Whether the run's first process ended before the host stopped it.
    pub exited: bool,
    pub flooded: bool,
    /// Both ends of what it printed.
    pub output: String,
    pub cpu: f64,
    /// The most that any one of its processes held.
    pub peak_bytes: u64,
    /// The run left something that its successors could notice.
    pub is_dirty: bool,
}

impl ForkServer {
    pub fn start(
        launcher: &Launcher,
        python: &Installation,
        library: &[(&str, &str)],
        preload: &Preload,
        is_judges: bool,
    ) -> io::Result<Self> {
        let copy = Self::copy(launcher, python, library, preload);
        let server = copy
            .and_then(|server| server.listen(launcher, is_judges))
            .or_else(|_| Self::whole(launcher, python, library)?.listen(launcher, is_judges))?;
        if !server.target(0.0).is_visible() {
            let cause = "/proc does not list the sandbox's processes, so their time and memory cannot be limited";
            return Err(io::Error::other(cause));
        }
        Ok(server)
    }

    fn copy(
        launcher: &Launcher,
        python: &Installation,
        library: &[(&str, &str)],
        preload: &Preload,
    ) -> io::Result<Self> {
        let packages = preload.packages.iter().map(|&name| name.to_owned()).collect();
        let control = launcher.templates.as_ref().ok_or(io::ErrorKind::Unsupported)?.request(&CopyRequest {
            template: TemplateSpec { bwrap: launcher.bwrap.clone(), python: python.clone(), packages },
            library: library.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect(),
        })?;
        control.set_read_timeout(Some(CONTROL_TIMEOUT))?;
        let errors = UnixStream::from(receive_descriptor(&control)?);
        // The supervisor made that socket, and the kernel gives its id as we see it.
        let pid = socket_peercred(&errors)?.pid.as_raw_nonzero().get();
        let parent = Parent::Supervisor { pid, packages: preload.packages.clone() };
        Ok(Self { parent, control: BufReader::new(control), errors, endpoint: None })
    }

    fn whole(launcher: &Launcher, python: &Installation, library: &[(&str, &str)]) -> io::Result<Self> {
        let user = launcher.user();
        let (errors, theirs) = UnixStream::pair()?;
        let mut command = bubblewrap::command(&launcher.bwrap, python, user)?;
        command.stderr(Stdio::from(OwnedFd::from(theirs)));
        let (child, control) = boot::spawn(command, python)?;
        // One that has failed shows when it is next read.
        let _ = boot::send(&control, &boot::server_setup(library, user), &[]);
        control.set_read_timeout(Some(CONTROL_TIMEOUT))?;
        Ok(Self { parent: Parent::Bubblewrap(child), control: BufReader::new(control), errors, endpoint: None })
    }

    fn listen(mut self, launcher: &Launcher, is_judges: bool) -> io::Result<Self> {
        let listener = receive_descriptor(self.control.get_ref());
        let listener = listener.map_err(|cause| self.stderr_tail().map_or(cause, io::Error::other))?;
        self.endpoint = Some(Endpoint::start(listener.into(), launcher.calls.clone(), is_judges)?);
        Ok(self)
    }

    /// A copy of another template is made sooner than a package is imported.
    pub fn is_better_replaced(&self, preload: &Preload) -> bool {
        matches!(&self.parent, Parent::Supervisor { packages, .. } if !preload.packages.is_subset(packages))
    }

    /// Returns once the imports are done, so that the run's clock does not count them.
    pub fn begin(&mut self, order: &impl Serialize, sockets: &[UnixStream]) -> io::Result<Target> {
        boot::send(self.control.get_ref(), order, sockets)?;
        let earlier_cpu_seconds = self.receive()?;
        Ok(self.target(earlier_cpu_seconds))
    }

    /// Ends the run, from any thread. It must be called exactly once for each.
    pub fn stopper(&self) -> io::Result<impl FnOnce() + Send + 'static> {
        let mut control = self.control.get_ref().try_clone()?;
        // A server that has gone shows when its report is read.
        Ok(move || drop(control.write_all(b".")))
    }

    pub fn stop(&mut self) -> io::Result<()> {
        self.control.get_mut().write_all(b".")
    }

    /// Also waits for the answers to the run's requests, which have been paid for.
    pub fn report(&mut self) -> io::Result<RunReport> {
        let report = self.receive();
        self.endpoint.iter().for_each(Endpoint::end_run);
        report
    }

    /// The last line that it wrote before it failed; `None` if something outside killed it.
    pub fn stderr_tail(&mut self) -> Option<String> {
        let _ = match &mut self.parent {
            Parent::Bubblewrap(child) => child.kill(),
            Parent::Supervisor { .. } => self.errors.shutdown(Shutdown::Write),
        };
        let mut words = String::new();
        (&self.errors).take(1 << 16).read_to_string(&mut words).ok()?;
        words.lines().last().map(str::to_owned)
    }

    fn target(&self, cpu_seconds: f64) -> Target {
        let parent = match &self.parent {
            Parent::Bubblewrap(child) => child.id() as i32,
            Parent::Supervisor { pid, .. } => *pid,
        };
        Target { parent, cpu_seconds }
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.control.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        // Hanging up ends the first process, and with it all the others; waiting credits us with their CPU time.
        let _ = self.control.get_ref().shutdown(Shutdown::Both);
        if let Parent::Bubblewrap(child) = &mut self.parent {
            let _ = child.wait();
        }
    }
}
