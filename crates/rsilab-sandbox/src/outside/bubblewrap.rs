//! The sandbox's shape: what is mounted, and which namespaces are its own.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Interpreter;

const SCRATCH: &str = "/tmp";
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

pub fn command(bwrap: &Path, python: &Interpreter) -> Command {
    let mut command = Command::new(bwrap);
    command.env_clear().args([
        "--unshare-pid",
        "--unshare-net",
        "--unshare-ipc",
        "--unshare-uts",
        "--unshare-cgroup-try",
    ]);
    command.args(["--hostname", "sandbox", "--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    if std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0) {
        // Root may be the only one who can reach the interpreter, so the first process gives root up itself.
        command.args(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]);
    } else {
        command.args(["--unshare-user", "--disable-userns"]);
    }
    command.args(["--perms", "1777", "--size", &TMP_BYTES.to_string(), "--tmpfs", SCRATCH]);
    for path in visible_paths(python) {
        let inside = within_sandbox(&path);
        for parent in inside.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev().skip(1) {
            command.args(["--perms", "755", "--dir"]).arg(parent);
        }
        command.arg("--ro-bind").args([path, inside]);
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
    command.arg(executable);
    command
}

/// The sandbox's own `/tmp` is wiped after each run, so an environment that lives under the host's is mounted elsewhere.
fn within_sandbox(path: &Path) -> PathBuf {
    path.strip_prefix(SCRATCH).map_or_else(|_| path.to_owned(), |rest| Path::new("/environment").join(rest))
}
