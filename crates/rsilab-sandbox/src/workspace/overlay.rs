//! The bundled environment: each command in a bubblewrap of its own, over layers of changes.
//!
//! A snapshot closes the top layer and a restore drops layers, so neither depends on the workspace's size. The working
//! folder and `/tmp` last from command to command; processes do not.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use super::watch::{Bounds, Watched, watch};
use super::{Environment, Finished, Invocation, Terminal};
use crate::monitor::{Exceeded, out_of_memory_kills};
use crate::{Launcher, bubblewrap};

const PREFIX: &str = "rsilab-workspace-";
const MAX_BYTES: u64 = 1 << 30;
/// Counted for each file, so that empty ones cannot pile up without end.
const ENTRY_BYTES: u64 = 4096;
/// Printed before the command starts: without it, what failed was the sandbox.
const STARTED: char = '\u{1}';

pub struct Overlay {
    launcher: Rc<Launcher>,
    terminal: Terminal,
    folder: PathBuf,
    /// Held for as long as the folder is in use, so that one left by a killed process can be told and removed.
    _lock: File,
    /// Root ignores the limit on processes, so its commands run as this user.
    user: Option<u32>,
    /// By number, lowest first. The last takes the changes.
    layers: Vec<u32>,
    made: u32,
}

impl Overlay {
    pub fn start(launcher: &Rc<Launcher>, terminal: &Terminal) -> io::Result<Self> {
        sweep();
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?.keep();
        let lock = File::open(&folder)?;
        lock.lock()?;
        lock.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let user = launcher.user();
        let (launcher, terminal) = (launcher.clone(), terminal.clone());
        let mut overlay = Self { launcher, terminal, folder, _lock: lock, user, layers: Vec::new(), made: 0 };
        (0..2).try_for_each(|_| overlay.push_layer())?;
        Ok(overlay)
    }

    fn push_layer(&mut self) -> io::Result<()> {
        for part in ["0", "1", "0-work", "1-work"] {
            let path = self.part(self.made, part);
            DirBuilder::new().recursive(true).mode(0o755).create(&path)?;
            chown(&path, self.user, self.user)?;
        }
        self.layers.push(self.made);
        self.made += 1;
        Ok(())
    }

    fn part(&self, layer: u32, name: &str) -> PathBuf {
        self.folder.join(layer.to_string()).join(name)
    }

    fn mounts(&self) -> Vec<OsString> {
        let mut mounts: Vec<OsString> = Vec::new();
        let Some((&top, lower)) = self.layers.split_last() else { return mounts };
        for (index, place) in ["/tmp", &self.terminal.workdir].into_iter().enumerate() {
            let [own, work] = [index.to_string(), format!("{index}-work")];
            mounts.extend(bubblewrap::parents(Path::new(place)));
            mounts.extend(lower.iter().flat_map(|&layer| ["--overlay-src".into(), self.part(layer, &own).into()]));
            mounts.extend([
                "--overlay".into(),
                self.part(top, &own).into(),
                self.part(top, &work).into(),
                place.into(),
            ]);
        }
        mounts.extend(["/tests", "/logs"].into_iter().flat_map(bubblewrap::scratch));
        mounts
    }
}

impl Environment for Overlay {
    fn run(&mut self, call: &Invocation<'_>) -> io::Result<Finished> {
        let mut command = self.launcher.bubblewrap(self.mounts(), self.user)?;
        if let Some(user) = self.user {
            command.args([
                "/usr/bin/setpriv",
                "--clear-groups",
                &format!("--reuid={user}"),
                &format!("--regid={user}"),
            ]);
        }
        let limits =
            [("nproc", self.launcher.max_threads()), ("data", self.launcher.reservable_bytes()), ("fsize", MAX_BYTES)];
        command.arg("/usr/bin/prlimit").args(limits.map(|(name, most)| format!("--{name}={most}")));
        // Only now, so that a task's variables cannot steer a program that is still root.
        command
            .args(["/usr/bin/env", "--"])
            .args(self.terminal.variables.iter().map(|(name, value)| format!("{name}={value}")));
        let script = format!("printf '{STARTED}'; cd \"$0\" && exec \"$@\"");
        command.args(["/bin/sh", "-c", &script, &self.terminal.workdir]).args(call.argv);

        let top = self.folder.join(self.layers.last().map_or(String::new(), u32::to_string));
        let too_large = || (bytes_below(&top) > MAX_BYTES).then(|| "the workspace passed 1 GiB".to_owned());
        let earlier_kills = out_of_memory_kills();
        let memory_bytes = Some(self.launcher.memory_bytes());
        let bounds = Bounds { seconds: call.seconds.max(1.0), memory_bytes, keep: call.keep + 2 };
        let Watched { finished: Finished { code, output }, observed } = watch(command, call.input, bounds, too_large)?;
        if code != 0 && observed.exceeded != Some(Exceeded::Memory) {
            self.launcher
                .require_no_memory_shortage(earlier_kills)
                .map_err(|failure| io::Error::other(failure.message))?;
        }
        match output.strip_prefix(STARTED) {
            Some(output) => Ok(Finished { code, output: output.to_owned() }),
            None => Err(io::Error::other(format!("a workspace does not start: {}", output.trim()))),
        }
    }

    fn snapshot(&mut self) -> io::Result<String> {
        let name = serde_json::to_string(&self.layers)?;
        self.push_layer().map(|()| name)
    }

    fn restore(&mut self, snapshot: &str) -> io::Result<()> {
        let abandoned = std::mem::replace(&mut self.layers, serde_json::from_str(snapshot)?).pop();
        abandoned.into_iter().for_each(|layer| remove(&self.folder.join(layer.to_string())));
        self.push_layer()
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        remove(&self.folder);
    }
}

/// What cannot be removed is left for the next sweep.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        // The kernel, and any command, can make folders that even their owner may not read.
        let _ = Command::new("/bin/chmod").args(["-Rf", "u+rwX"]).arg(folder).status();
        let _ = fs::remove_dir_all(folder);
    }
}

fn sweep() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let own = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
            // A folder gets its first layer only once it is locked.
            let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == own)
                && entry.path().join("0").exists();
            if is_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                remove(&entry.path());
            }
        }
    });
}

fn bytes_below(folder: &Path) -> u64 {
    let (mut total, mut pending) = (0, vec![folder.to_owned()]);
    while let Some(folder) = pending.pop().filter(|_| total <= MAX_BYTES) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            total += ENTRY_BYTES.max(512 * found.blocks());
            pending.extend(found.is_dir().then(|| entry.path()));
        }
    }
    total
}
