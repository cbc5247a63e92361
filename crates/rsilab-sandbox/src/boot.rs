//! Starts a sandbox's first process, which gets its Python over the socket on its standard input.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{Installation, bubblewrap, endpoint};

const BOOT: &str = "import json, socket, sys, types
control = socket.socket(fileno=0)
def read(count):
    data = b''
    while len(data) < count:
        data += control.recv(count - len(data)) or sys.exit()
    return data
setup = json.loads(read(int.from_bytes(read(8), 'big')))
for name, text in setup['library']:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(text, name, 'exec'), module.__dict__)
module.serve(control, setup)";

/// Defines `ctx`, and what other modules of a library build on.
pub const CLIENT: (&str, &str) = ("rsilab", include_str!("../python/rsilab.py"));

const LIBRARY: [(&str, &str); 5] = [
    CLIENT,
    ("rsilab_acting", include_str!("../python/rsilab_acting.py")),
    ("rsilab_bytecode", include_str!("../python/rsilab_bytecode.py")),
    ("rsilab_run", include_str!("../python/rsilab_run.py")),
    ("rsilab_preload", include_str!("../python/rsilab_preload.py")),
];
const SERVER: (&str, &str) = ("rsilab_server", include_str!("../python/rsilab_server.py"));
const TEMPLATE: (&str, &str) = ("rsilab_template", include_str!("../python/rsilab_template.py"));

/// `command` is all but the program to run. Returns the process and its control socket.
pub fn spawn(mut command: Command, python: &Installation) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    point_clients_at_endpoint(&mut command);
    command.arg(bubblewrap::executable(python)).args(["-s", "-c", BOOT]);
    Ok((command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?, ours))
}

/// The first message to a fork server. `user` is who root becomes.
pub fn server_setup(library: &[(&str, &str)], user: Option<u32>) -> Value {
    json!({ "library": ([&LIBRARY, library, &[SERVER]].concat()), "uid": user, "port": endpoint::PORT })
}

pub fn template_setup(packages: &[String]) -> Value {
    json!({
        "library": ([&LIBRARY[..], &[SERVER, TEMPLATE]].concat()),
        "port": endpoint::PORT, "preload": packages, "scratch": bubblewrap::WRITABLE,
    })
}

pub fn send(control: &UnixStream, message: &impl Serialize, sockets: &[UnixStream]) -> io::Result<()> {
    crate::machine::send(control, message, &Vec::from_iter(sockets.iter().map(AsFd::as_fd)))
}

fn point_clients_at_endpoint(command: &mut Command) {
    let versioned = format!("{}/v1", endpoint::URL);
    command.envs(["OPENAI_BASE_URL", "OPENAI_API_BASE"].map(|name| (name, &versioned)));
    command.env("ANTHROPIC_BASE_URL", endpoint::URL);
    command.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, "unused")));
    // Otherwise litellm tries to download its prices, and each client loads certificates that it cannot need.
    command.envs([("LITELLM_LOCAL_MODEL_COST_MAP", "True"), ("SSL_CERT_DIR", bubblewrap::CLIENT_FOLDER)]);
}
