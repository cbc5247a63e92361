//! `rsilab check`: the static checks, and for a scenario that rsilab can run, its code and a pilot.

mod planning;

use std::path::PathBuf;

use clap::Args;
use rsilab_audit::{Forecast, what_size_can_show};
use rsilab_record::{CaseFailure, Finding, FindingCode};
use rsilab_report::paragraph;
use rsilab_runner::{StartResult, check_start, lacks_model, pilot, record_pilot, try_start};
use rsilab_scenario::{CheckReport, Overrides};
use serde::Serialize;

use crate::environment::{Machine, ModelAccess, home};
use crate::output::Output;

#[derive(Args)]
pub struct Check {
    /// A scenario's folder, or a file in JSON, JSON Lines or YAML, or a table
    path: PathBuf,
    /// Score nothing: skip the start's evaluators, and the short run that estimates what the plan can detect
    #[arg(long)]
    no_pilot: bool,
    #[command(flatten)]
    access: ModelAccess,
    #[command(flatten)]
    machine: Machine,
}

#[derive(Serialize)]
struct Checked {
    #[serde(flatten)]
    report: CheckReport,
    start: Vec<StartResult>,
    planning: Option<Forecast>,
}

impl Check {
    pub fn run(self) -> anyhow::Result<Output> {
        let mut checked = Checked { report: rsilab_scenario::check(&self.path)?, start: Vec::new(), planning: None };
        if checked.report.runnable {
            self.try_scenario(&mut checked)?;
        }
        let mut text: String = checked.report.lines.iter().map(|line| paragraph("", line)).collect();
        // An evaluator's own words keep their lines.
        text.extend(checked.start.iter().flat_map(StartResult::lines).map(|line| line + "\n"));
        Ok(Output::new(text, &checked)?.fault_if(!checked.report.passed))
    }

    fn try_scenario(&self, checked: &mut Checked) -> anyhow::Result<()> {
        let package = rsilab_scenario::load(&self.path, &Overrides::default())?;
        let executor = self.access.apply(self.machine.executor()?)?;
        let home = home()?;
        let resources = executor.resources_for(&package, &self.path, &home)?;
        let report = &mut checked.report;

        let mut faults = check_start(&package, &resources)?;
        if faults.is_empty() && !self.no_pilot {
            match try_start(&package, &resources, &executor) {
                Err(rsilab_runner::Error::Task(fault)) => faults.push(fault),
                results => checked.start = results?,
            }
        }
        if !checked.start.is_empty() {
            record_pilot(&package, &home)?;
        }
        if !faults.is_empty() {
            self.fail(report, faults);
        }
        report.lines.extend(what_size_can_show(&package.plan).filter(|_| report.passed));
        if let Some(cost) = rsilab_report::max_cost(&package.plan) {
            report.lines.extend(resources.describe_models());
            report.lines.push(format!("{cost} No pilot was run, since it would spend tokens."));
        } else if report.passed && !self.no_pilot && lacks_model(&package, &resources)? {
            report.lines.push("The starting program asks a model, so `run` needs --model. No pilot was run.".into());
        } else if report.passed && !self.no_pilot && !package.plan.held_out.cases.is_empty() {
            match pilot(&package, &resources, &home, &executor)? {
                Ok(pilot) => {
                    let (forecast, lines) = planning::from_pilot(&pilot, &package.plan)?;
                    checked.planning = forecast;
                    report.lines.extend(lines);
                }
                Err(CaseFailure { case, failure }) => {
                    let fault =
                        format!("the starting program fails on every case, as on {case:?}: {}", failure.message);
                    self.fail(report, vec![format!("{fault}. Mend it, or its evaluator.")]);
                }
            }
        }
        Ok(())
    }

    /// The static report's last line is its verdict, which these faults overturn.
    fn fail(&self, report: &mut CheckReport, faults: Vec<String>) {
        let (code, place) = (FindingCode::InvalidFormat, self.path.display().to_string());
        report.lines.pop();
        for message in faults {
            report.lines.push(format!("fault [{code}] {place}: {message}"));
            report.findings.insert(report.faults, Finding { code, message, evidence: vec![place.clone()] });
            report.faults += 1;
        }
        report.passed = false;
        report.lines.push("Failed.".to_owned());
    }
}
