//! `rsilab demo`: `init --job-shop`, `run`, `assess` and `report` in one.

use std::path::PathBuf;

use clap::Args;
use rsilab_files::Scratch;
use rsilab_report::{AuditedStudy, report};
use rsilab_runner::{Intent, Purpose, Study};
use rsilab_scenario::Overrides;
use rsilab_systems::starter;
use rsilab_tasks::job_shop::{Instances, JobShopRequest, Start};

use crate::environment::{Machine, home};
use crate::output::{Output, say};
use crate::signals::{RESUMABLE, stop_on_interrupt};

const ATTEMPTS: u64 = 16;
/// Other instances than those of `init`, whose final families the demo would otherwise spend.
const INSTANCES: Instances = Instances::Generated { seed: 0 };

#[derive(Args)]
pub struct Demo {
    /// Keep the study in this folder
    #[arg(long, value_name = "STUDY")]
    out: Option<PathBuf>,
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    machine: Machine,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(if self.out.is_some() {
            RESUMABLE
        } else {
            "Stopped. With --out STUDY, the demo can be resumed."
        })?;
        let (scratch, home, executor) = (Scratch::temporary()?, home()?, self.machine.executor()?);
        let scenario = scratch.path().join("job-shop-demo");
        rsilab_scenario::init(&scenario, &JobShopRequest { instances: INSTANCES, start: Start::Textbook }, &starter)?;
        let mut package = rsilab_scenario::load(
            &scenario,
            &Overrides { attempts: Some(ATTEMPTS), seed: self.seed, ..Overrides::default() },
        )?;
        // That test would take as long as all the rest.
        package.plan.ability = None;

        say("Textbook genetic programming searches for a rule that schedules a job shop, and may rewrite itself.");
        say(&format!("Running it, four controls and a well-tuned search, {} lineages each.\n", package.plan.lineages));
        let folder = self.out.clone().unwrap_or_else(|| scratch.path().join("study"));
        let study = Study::lock(package, Purpose::Develop, &scenario, &folder, &home, &executor)?;
        study.develop(&home, &executor)?;
        study.assess(Intent::ConfirmIfPossible, &home, &executor, rsilab_report::follow_ups)?;

        let examined = AuditedStudy::of(study.evidence())?;
        let next =
            self.out.map_or("To keep the study and look inside it: rsilab demo --out STUDY".to_owned(), |folder| {
                format!("Look inside: rsilab view {0}, rsilab review {0}, rsilab verify {0} --replay", folder.display())
            });
        Output::new(format!("{}\n{next}", report(&examined, None, false)), &examined.audit)
    }
}
