//! Running one of Slurm's commands, and trying again when the cluster is busy.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use crate::error::Error;

/// With their pauses, these take about four minutes.
pub const MAX_TRIES: u32 = 10;
pub const MAX_QUICK_TRIES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Slurm's words, in lower case, for a controller that is busy or restarting. All failures have the same exit code.
const NO_ANSWER: [&str; 10] = [
    "timed out",
    "unable to contact",
    "zero bytes were transmitted",
    "communication",
    "connection",
    "standby mode",
    "temporarily",
    "try again",
    "unexpected message",
    "problem talking to the database",
];

pub enum SlurmFailure {
    NotStarted(String),
    /// The cluster may have done what was asked.
    NoAnswer(String),
    Refused(String),
}

impl SlurmFailure {
    pub fn with_hint(self, hint: &str) -> Error {
        let cause = match self {
            Self::NotStarted(cause) => cause,
            Self::NoAnswer(cause) | Self::Refused(cause) => format!("{cause}. {hint}"),
        };
        Error::Refused(format!("{cause}. Finished lineages are kept, and the same command goes on from them"))
    }
}

pub fn call(command: &mut Command) -> Result<String, SlurmFailure> {
    let program = command.get_program().to_string_lossy().into_owned();
    // In a group of its own, Ctrl-C cannot cut a submission off between the cluster's yes and our hearing it.
    let output = command.process_group(0).output().map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => SlurmFailure::NotStarted(format!(
            "there is no `{program}` on the path. Run this on a login node of the cluster, or use --executor local"
        )),
        _ => SlurmFailure::NotStarted(format!("cannot start `{program}`: {cause}")),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    let lowered = message.to_lowercase();
    let was_killed = output.status.code().is_none();
    if was_killed || NO_ANSWER.iter().any(|sign| lowered.contains(sign)) {
        return Err(SlurmFailure::NoAnswer(format!("`{program}` got no answer: {message}")));
    }
    Err(SlurmFailure::Refused(format!("`{program}` refused: {message}")))
}

/// For what does no harm when it is done twice. `warn` hears of the first failure that will be waited out.
pub fn retry<T>(
    tries: u32,
    warn: impl Fn(&str),
    work: impl Fn() -> Result<T, SlurmFailure>,
) -> Result<T, SlurmFailure> {
    let mut failures = 0;
    loop {
        failures += 1;
        let cause = match work() {
            Err(SlurmFailure::NoAnswer(cause)) if failures < tries => cause,
            // Sites wrap these commands, so a passing fault may come in words that are not Slurm's.
            Err(SlurmFailure::Refused(cause)) if failures < tries.min(MAX_QUICK_TRIES) => cause,
            outcome => return outcome,
        };
        if failures == 1 {
            warn(&format!("{cause}. Trying again."));
        }
        std::thread::sleep(pause_after(failures));
    }
}

/// One second after the first failure, and twice as long after each further one.
pub fn pause_after(failures: u32) -> Duration {
    Duration::from_millis(500).saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_PAUSE)
}
