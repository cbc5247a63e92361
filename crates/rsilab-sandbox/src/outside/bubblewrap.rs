//! The sandbox's shape: what is mounted, and which namespaces are its own.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Interpreter;

pub const SCRATCH: &str = "/tmp";
const TMP_BYTES: u64 = 256 << 20;
const SHM_BYTES: u64 = 64 << 20;

/// Programs and libraries. Not all of `/usr`, where containers often keep the user's own work.
const SYSTEM: [&str; 17] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/include",
    "/usr/local/go",
    "/etc/alternatives",
    "/etc/ld.so.cache",
];

/// Everything of this machine that a sandbox can read.
pub fn visible_paths(python: &Interpreter) -> Vec<PathBuf> {
    let own =
        python.prefixes.iter().filter(|prefix| !["/", "/usr", "/usr/local"].map(Path::new).contains(&prefix.as_path()));
    SYSTEM.iter().map(PathBuf::from).chain(own.cloned()).filter(|path| path.exists()).collect()
}

pub fn is_root() -> bool {
    std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0)
}

/// An empty folder in memory that anyone may write to.
pub fn scratch(place: &str) -> [OsString; 6] {
    ["--perms", "1777", "--size", &TMP_BYTES.to_string(), "--tmpfs", place].map(OsString::from)
}

/// The folders above a place, made so that any user can pass through them.
pub fn parents(place: &Path) -> Vec<OsString> {
    let above: Vec<&Path> = place.ancestors().skip(1).collect();
    let folder = |path: &Path| ["--perms".into(), "755".into(), "--dir".into(), path.into()];
    above.into_iter().rev().skip(1).flat_map(folder).collect()
}

/// All but the program to run. `own` are the arguments that give it its places to write.
pub fn command(bwrap: &Path, python: &Interpreter, own: Vec<OsString>) -> Command {
    let mut command = Command::new(bwrap);
    command.env_clear().args([
        "--unshare-pid",
        "--unshare-net",
        "--unshare-ipc",
        "--unshare-uts",
        "--unshare-cgroup-try",
    ]);
    command.args(["--hostname", "sandbox", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    if is_root() {
        // Root may be the only one who can reach the interpreter, so the first process gives root up itself.
        command.args(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]);
    } else {
        command.args(["--unshare-user", "--disable-userns"]);
    }
    command.args(own);
    for path in visible_paths(python) {
        let inside = within_sandbox(&path);
        command.args(parents(&inside)).arg("--ro-bind").args([path, inside]);
    }
    command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]);
    command.args(["--perms", "1777", "--size", &SHM_BYTES.to_string(), "--tmpfs", "/dev/shm"]);
    command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]);

    let executable = within_sandbox(&python.executable);
    let tools = executable.parent().unwrap_or(Path::new("/usr/bin")).display();
    command.env("PATH", format!("{tools}:/usr/local/bin:/usr/bin:/bin:/usr/local/go/bin"));
    command.envs([("HOME", SCRATCH), ("TMPDIR", SCRATCH), ("LANG", "C.UTF-8"), ("MPLBACKEND", "agg")]);
    command.envs([
        ("PYTHONHASHSEED", "0"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("OMP_NUM_THREADS", "1"),
        ("OPENBLAS_NUM_THREADS", "1"),
    ]);
    command
}

/// The sandbox's own `/tmp` is wiped after each run, so an environment that lives under the host's is mounted elsewhere.
pub fn within_sandbox(path: &Path) -> PathBuf {
    path.strip_prefix(SCRATCH).map_or_else(|_| path.to_owned(), |rest| Path::new("/environment").join(rest))
}
