//! An environment of the user's own, such as a container or a desktop VM, behind one program with five verbs.
//! docs/exploration.md is the reference.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use rsilab_record::{Tree, is_inside};
use serde::{Deserialize, Serialize};

use super::watch::{Bounds, TIMED_OUT, Watched, watch};
use super::{Environment, Finished, Invocation, Terminal};

/// What `run` exits with when the environment failed, and not the command.
const BROKEN: i32 = 125;
const CONTROL_SECONDS: f64 = 180.0;
const START_SECONDS: f64 = 3600.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapter {
    pub program: PathBuf,
    pub variables: Vec<(String, String)>,
}

struct Adapted {
    adapter: Adapter,
    id: String,
}

impl Adapter {
    /// All that it gets of the user's environment, so that no model's key can follow it into a task.
    pub const VARIABLES: [&str; 7] =
        ["PATH", "HOME", "USER", "TMPDIR", "DOCKER_HOST", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK"];

    pub fn start(&self, terminal: &Terminal, files: &Tree) -> io::Result<Box<dyn Environment>> {
        let folder = tempfile::tempdir()?;
        for (path, file) in files.iter().filter(|(path, _)| is_inside(path)) {
            let path = folder.path().join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&path, file.bytes())?;
            if file.is_executable {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
            }
        }
        let mut command = self.command("start");
        command.arg(folder.path()).arg(&terminal.workdir).arg(terminal.image.as_deref().unwrap_or_default());
        command.args(terminal.variables.iter().map(|(name, value)| format!("{name}={value}")));
        Ok(Box::new(Adapted { id: self.ask("start", command, START_SECONDS)?, adapter: self.clone() }))
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.variables.iter().cloned()).arg(verb);
        command
    }

    /// The last line that it prints.
    fn ask(&self, verb: &str, command: Command, seconds: f64) -> io::Result<String> {
        let watched = watch(command, b"", Bounds { seconds, memory_bytes: None, keep: 4096 }, || None);
        match watched.map_err(|cause| self.fault(verb, &cause.to_string()))?.finished {
            Finished { code: 0, output } => Ok(output.lines().last().unwrap_or_default().trim().to_owned()),
            failed => Err(self.fault(verb, &failed.output)),
        }
    }

    fn fault(&self, verb: &str, words: &str) -> io::Error {
        io::Error::other(format!("`{} {verb}` failed: {}", self.program.display(), words.trim()))
    }
}

impl Adapted {
    fn ask(&self, verb: &str, argument: Option<&str>) -> io::Result<String> {
        let mut command = self.adapter.command(verb);
        command.arg(&self.id).args(argument);
        self.adapter.ask(verb, command, CONTROL_SECONDS)
    }
}

impl Environment for Adapted {
    fn run(&mut self, call: &Invocation<'_>) -> io::Result<Finished> {
        let mut command = self.adapter.command("run");
        // A command's own 125 must not pass for a broken environment.
        command.args([&self.id, &call.seconds.ceil().to_string(), "sh", "-c"]);
        command.arg(format!("\"$@\"; code=$?; exit $((code == {BROKEN} ? 1 : code))")).arg("sh").args(call.argv);
        let bounds = Bounds { seconds: call.seconds + CONTROL_SECONDS, memory_bytes: None, keep: call.keep };
        let Watched { finished, observed } = watch(command, call.input, bounds, || None)?;
        // The adapter keeps the time by its own clock, which may have run on.
        if finished.code == TIMED_OUT && observed.was_suspended {
            return Err(self.adapter.fault("run", "a command ran out of time while the job was suspended"));
        }
        if finished.code == BROKEN || observed.exceeded.is_some() {
            return Err(self.adapter.fault("run", &finished.output));
        }
        Ok(finished)
    }

    fn snapshot(&mut self) -> io::Result<String> {
        self.ask("snapshot", None)
    }

    fn restore(&mut self, snapshot: &str) -> io::Result<()> {
        self.ask("restore", Some(snapshot)).map(drop)
    }
}

impl Drop for Adapted {
    fn drop(&mut self) {
        // The run is over and its result stands, whatever becomes of the machine.
        let _ = self.ask("stop", None);
    }
}
