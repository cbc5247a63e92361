//! `rsilab labs search`.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use rsilab_labs::{Kernel, Method, Progress, Search, format_signs, merit_factor};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::checkpoint::{Checkpoint, Settings};
use crate::output::{Output, say};

const DEFAULT_TIME: Duration = Duration::from_secs(10);
/// How often progress is shown and saved.
const REPORT_EVERY: Duration = Duration::from_secs(2);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub struct SearchCommand {
    /// How many signs, 2 to 4096
    #[arg(long, value_name = "N")]
    length: usize,
    /// Search skew-symmetric sequences only: odd lengths, and half as many free signs
    #[arg(long)]
    skew: bool,
    /// Stop at this energy or a lower one
    #[arg(long, value_name = "E")]
    target: Option<u64>,
    /// Stop after this long [default: 10, or no limit with --target]
    #[arg(long, value_name = "S", value_parser = duration)]
    seconds: Option<Duration>,
    /// How many cores to use [default: all]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// With one job, the same seed takes the same steps
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// How to search
    #[arg(long, value_enum, default_value_t = MethodName::Memetic)]
    method: MethodName,
    /// avx512, avx2 or portable; it changes the speed only [default: the fastest that this processor has]
    #[arg(long)]
    kernel: Option<Kernel>,
    /// Save progress to this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MethodName {
    /// Memetic tabu search
    Memetic,
    /// Self-avoiding walk
    Walk,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 10 or 0.5")
}

impl SearchCommand {
    pub fn run(self) -> Result<Output> {
        let search = self.search();
        search.check()?;
        let settings =
            Settings { length: self.length, skew: self.skew, method: self.method, seed: self.seed.to_string() };
        let checkpoint = self.checkpoint.as_deref().map(|path| Checkpoint { path, settings });
        let (from, earlier_seconds) = match &checkpoint {
            Some(checkpoint) => checkpoint.load()?,
            None => (Progress::default(), 0.0),
        };
        let save = |progress: &Progress, seconds| match &checkpoint {
            Some(checkpoint) => checkpoint.save(progress, seconds),
            None => Ok(()),
        };
        // A file that cannot be written should be found out before the work, not after it.
        save(&from, earlier_seconds)?;
        if from.best.is_some() {
            say(&format!("resuming after {}", progress_line(&from, earlier_seconds)));
        }

        crate::signals::on_interrupt(|| INTERRUPTED.store(true, Ordering::Relaxed))?;
        let limit = self.seconds.or(self.target.is_none().then_some(DEFAULT_TIME));
        let started = Instant::now();
        let mut last_report = Instant::now();
        let seconds = || earlier_seconds + started.elapsed().as_secs_f64();
        let progress = search.run(from, |progress| {
            if INTERRUPTED.load(Ordering::Relaxed) || limit.is_some_and(|limit| started.elapsed() >= limit) {
                return ControlFlow::Break(());
            }
            if last_report.elapsed() >= REPORT_EVERY {
                last_report = Instant::now();
                say(&progress_line(progress, seconds()));
                warn_on(save(progress, seconds()));
            }
            ControlFlow::Continue(())
        })?;
        let seconds = seconds();
        let saved = save(&progress, seconds);
        let report = self.report(&search, &progress, seconds)?;
        // Print the sequence even if the last save failed.
        match saved {
            Ok(()) => Ok(report),
            Err(error) => report.failed_with(error),
        }
    }

    fn search(&self) -> Search {
        Search {
            length: self.length,
            skew: self.skew,
            method: match self.method {
                MethodName::Memetic => Method::Memetic,
                MethodName::Walk => Method::Walk,
            },
            seed: self.seed,
            target: self.target,
            kernel: self.kernel.unwrap_or_default(),
            jobs: self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
        }
    }

    fn report(&self, search: &Search, progress: &Progress, seconds: f64) -> Result<Output> {
        let (energy, signs) = progress.best.as_ref().context("the search ended before its first step")?;
        let sequence = format_signs(signs);
        let probes = progress.probes;
        let reached = self.target.map(|target| *energy <= target);
        let outcome = match reached {
            Some(true) => "target reached",
            Some(false) => "target not reached",
            None => "the best found, not a proven optimum",
        };
        let text = format!(
            "{sequence}\n{} ({outcome})\n{:.1} million probes in {seconds:.2} s",
            super::describe(self.length, *energy),
            probes as f64 / 1e6
        );
        let json = json!({
            "sequence": sequence,
            "energy": energy,
            "probes": probes,
            "seconds": seconds,
            "merit_factor": merit_factor(self.length, *energy),
            "target_reached": reached,
            "method": self.method,
            "kernel": search.kernel.to_string(),
            "jobs": search.jobs,
        });
        Output::new(text, &json)
    }
}

fn progress_line(progress: &Progress, seconds: f64) -> String {
    let best =
        progress.best.as_ref().map(|(energy, signs)| format!(", best: {}", super::describe(signs.len(), *energy)));
    format!("{seconds:.0} s, {:.0} million probes{}", progress.probes as f64 / 1e6, best.unwrap_or_default())
}

/// The next save may succeed, so the search goes on.
fn warn_on(saved: Result<()>) {
    if let Err(error) = saved {
        say(&format!("warning: {error:#}"));
    }
}
