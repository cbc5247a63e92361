//! Ctrl-C and `kill`. A hang-up is left alone, so that logging out leaves a cluster's jobs running and `nohup` works.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{output, placement};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

pub const RESUMABLE: &str = "Stopped. Every finished attempt is kept: run the same command again to resume.";
pub const NOT_WRITTEN: &str = "Stopped. The output appears whole or not at all: run the same command again.";

pub fn on_interrupt(handle: impl Fn() + Send + 'static) -> anyhow::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || signals.forever().for_each(|_| handle()));
    Ok(())
}

/// Every finished attempt is already on disk, and workers end with their parent, so stopping at once is stopping cleanly.
pub fn stop_on_interrupt(advice: &'static str) -> anyhow::Result<()> {
    on_interrupt(move || {
        let cancelled = placement::CLUSTER.get().map(|cluster| cluster.cancel());
        if let Some(Err(error)) = &cancelled {
            output::say(&format!("\nThe study's jobs may still be running: {error}"));
        }
        rsilab_files::remove_scratch_before_exit();
        output::stopped(advice);
        std::process::exit(INTERRUPTED);
    })
}
