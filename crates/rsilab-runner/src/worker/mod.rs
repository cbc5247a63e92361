//! The worker process: the only place where P and I run.
//!
//! Invariant: a worker that runs an improver holds no outcome at all. One that runs programs holds the judge for the
//! cases in its scope, so that a query costs no round trip, and nothing else.

mod meter;
pub mod protocol;

use std::io::{self, Stdin, Stdout};

use rsilab_record::{Code, Cost, Failure, FailureKind, History, Material};
use rsilab_sandbox::{
    Broker, CaseInput, Channel, CpuLimit, Language, Reply, Request, Setting, Starlark, confine, cpu_seconds,
};

use self::meter::Meter;
use self::protocol::{CaseRun, Order, Report, Solve};
use crate::reference::Reference;

/// The argument that makes the `rsilab` binary call [`serve`].
pub const WORKER_COMMAND: &str = "__worker";

/// Fixed, so that how deep a program may recurse does not depend on the user's `ulimit`.
const STACK_BYTES: usize = 64 << 20;

type Link = Channel<Stdin, Stdout>;

/// Serves the process that started this one, until it hangs up.
pub fn serve() -> io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let mut link = Channel::new(io::stdin(), io::stdout());
        let Order::Begin(setting, material) = link.receive()? else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        // The judge's tables are the runner's memory, not the program's.
        let tables = material.as_deref().map_or(0, table_bytes);
        confine((setting.limits.memory_megabytes << 20).saturating_add(STACK_BYTES as u64 + tables))?;
        link.send(&Report::Ready)?;
        let languages =
            Languages { starlark: Starlark::new(setting.clone()), reference: Reference::new(setting.clone()) };
        Worker { link, setting, material, languages, history: History::default() }.serve()
    })?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn table_bytes(material: &Material) -> u64 {
    let Material::Pool(pool) = material else { return 0 };
    128 * pool.groups.iter().map(|group| group.cells.len() as u64).sum::<u64>() + 2048 * pool.candidates.len() as u64
}

struct Languages {
    starlark: Starlark,
    reference: Reference,
}

impl Languages {
    fn of(&mut self, code: &Code) -> &mut dyn Language {
        if Reference::owns(code) { &mut self.reference } else { &mut self.starlark }
    }
}

struct Worker {
    link: Link,
    setting: Setting,
    material: Option<std::sync::Arc<Material>>,
    languages: Languages,
    history: History,
}

impl Worker {
    fn serve(mut self) -> io::Result<()> {
        loop {
            let order = self.link.receive()?;
            let started = cpu_seconds();
            let report = match order {
                Order::Check { role, code, seconds } => {
                    let _limit = CpuLimit::start(seconds)?;
                    Report::Checked(self.languages.of(&code).check(role, &code))
                }
                Order::Compare { old, new, seconds } => {
                    let _limit = CpuLimit::start(seconds)?;
                    Report::Compared(self.languages.of(&new).compare(&old, &new))
                }
                Order::Solve(batch) => Report::Solved(self.solve(batch)?, cpu_seconds() - started),
                Order::Improve { input, history: (kept, added), seconds } => {
                    self.history = self.history.patched(kept, added);
                    let _limit = CpuLimit::start(seconds)?;
                    let run =
                        self.languages.of(&input.acting).improve(&input, &self.history, &mut Remote(&mut self.link));
                    Report::Improved(Box::new(run), cpu_seconds() - started)
                }
                Order::Begin(..) | Order::Reply(_) => return Err(io::ErrorKind::InvalidInput.into()),
            };
            self.link.send(&report)?;
        }
    }

    /// Stops after the case that takes the total past the allowance.
    fn solve(&mut self, batch: Solve) -> io::Result<Vec<CaseRun>> {
        let Solve { program, history: (kept, added), cases, seed, trace, allowance } = batch;
        self.history = self.history.patched(kept, added);
        let material = self.material.as_deref().ok_or(io::ErrorKind::InvalidInput)?;
        let (mut runs, mut total) = (Vec::with_capacity(cases.len()), Cost::default());
        for (index, seconds) in cases {
            let case = material.case(index).ok_or(io::ErrorKind::InvalidInput)?;
            let seed = seed.named(&case.id);
            let sitting = rsilab_judges::open(material, index, seed.named("judge").stream())
                .ok_or(io::ErrorKind::InvalidInput)?;
            let mut meter =
                Meter::new(sitting, rsilab_judges::catalogue(material), self.setting.limits.queries_per_case, trace);
            let _limit = CpuLimit::start(seconds)?;
            let input = CaseInput { case, history: &self.history, random: seed.named("program").stream(), trace };
            let run = self.languages.of(&program).solve(&program, input, &mut meter);
            let run = meter.finish(run);
            total += run.cost();
            runs.push(run);
            if total.exceeds(&allowance).is_some() {
                break;
            }
        }
        Ok(runs)
    }
}

struct Remote<'a>(&'a mut Link);

impl Broker for Remote<'_> {
    fn ask(&mut self, request: Request) -> Result<Reply, Failure> {
        match self.0.send(&Report::Asks(Box::new(request))).and_then(|()| self.0.receive()) {
            Ok(Order::Reply(reply)) => reply,
            // Nobody will read this: the runner has gone.
            _ => Err(Failure::new(FailureKind::Error, "the runner hung up")),
        }
    }
}
