//! A sandbox's first process, and the socket over which it takes orders.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::confine::{receive_descriptor, send_with_descriptors};
use crate::endpoint::{self, Endpoint};
use crate::monitor::Target;
use crate::{Installation, Launcher, bubblewrap};

/// For the fork server's own steps, which run no untrusted code.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(120);

/// Reads the library from the control socket, and hands over to the fork server.
const BOOT: &str = "import json, socket, sys, types
control = socket.socket(fileno=0)
def read(count):
    data = b''
    while len(data) < count:
        data += control.recv(count - len(data)) or sys.exit()
    return data
setup = json.loads(read(int.from_bytes(read(8), 'big')))
for name, text in setup['library']:
    sys.modules[name] = types.ModuleType(name)
    exec(compile(text, name, 'exec'), sys.modules[name].__dict__)
sys.modules['rsilab_server'].serve(control, setup)";

/// Defines `ctx`, and what other modules of a library build on.
pub const CLIENT: (&str, &str) = ("rsilab", include_str!("../python/rsilab.py"));

const LIBRARY: [(&str, &str); 4] = [
    CLIENT,
    ("rsilab_acting", include_str!("../python/rsilab_acting.py")),
    ("rsilab_run", include_str!("../python/rsilab_run.py")),
    ("rsilab_server", include_str!("../python/rsilab_server.py")),
];

pub(crate) struct ForkServer {
    process: Child,
    control: BufReader<UnixStream>,
    /// `None` only while it starts.
    endpoint: Option<Endpoint>,
}

#[derive(Deserialize)]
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
        is_judges: bool,
    ) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(CONTROL_TIMEOUT))?;
        let user = launcher.user();
        let mut command =
            bubblewrap::command(&launcher.bwrap, python, bubblewrap::scratch(bubblewrap::SCRATCH).into(), user)?;
        point_clients_at_endpoint(&mut command);
        command.arg("--as-pid-1").arg(bubblewrap::executable(python));
        command.args(["-s", "-c", BOOT]).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut server = Self { process: command.spawn()?, control: BufReader::new(ours), endpoint: None };
        drop(command);
        let library = Vec::from_iter(LIBRARY.iter().chain(library));
        let setup = json!({ "library": library, "uid": user, "port": endpoint::PORT });
        match server.send(&setup, &[]).and_then(|()| receive_descriptor(server.control.get_ref())) {
            Ok(listener) => {
                server.endpoint = Some(Endpoint::start(listener.into(), launcher.calls.clone(), is_judges)?)
            }
            Err(cause) => return Err(io::Error::other(server.stderr_tail().unwrap_or_else(|| cause.to_string()))),
        }
        if !server.target(0.0).is_visible() {
            let cause = "/proc does not list the sandbox's processes, so their time and memory cannot be limited";
            return Err(io::Error::other(cause));
        }
        Ok(server)
    }

    /// Returns once the imports are done, so that the run's clock does not count them.
    pub fn begin(&mut self, order: &impl Serialize, sockets: &[UnixStream]) -> io::Result<Target> {
        self.send(order, sockets)?;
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
        let _ = self.process.kill();
        let mut words = String::new();
        self.process.stderr.take()?.take(1 << 16).read_to_string(&mut words).ok()?;
        words.lines().last().map(str::to_owned)
    }

    fn target(&self, cpu_seconds: f64) -> Target {
        Target { bubblewrap: self.process.id() as i32, cpu_seconds }
    }

    fn send(&mut self, message: &impl Serialize, sockets: &[UnixStream]) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        let descriptors: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
        send_with_descriptors(self.control.get_ref(), &(bytes.len() as u64).to_be_bytes(), &descriptors)?;
        self.control.get_mut().write_all(&bytes)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.control.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

fn point_clients_at_endpoint(command: &mut Command) {
    let versioned = format!("{}/v1", endpoint::URL);
    command.envs(["OPENAI_BASE_URL", "OPENAI_API_BASE"].map(|name| (name, &versioned)));
    command.env("ANTHROPIC_BASE_URL", endpoint::URL);
    command.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, "unused")));
    // Otherwise litellm tries to download its prices, and each client loads certificates that it cannot need.
    command.envs([("LITELLM_LOCAL_MODEL_COST_MAP", "True"), ("SSL_CERT_DIR", bubblewrap::CLIENT_FOLDER)]);
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        // Hanging up ends the first process, and with it all the others; waiting credits us with their CPU time.
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Both);
        let _ = self.process.wait();
    }
}
