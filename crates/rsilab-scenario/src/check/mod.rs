//! The static checker: scenarios, data sets and run records, from rsilab or from any other runner.
//!
//! Invariant: only a fault fails a check. A null result, such as an improver that never changed, is listed and passes,
//! unless the record claims the opposite.
//! Nothing is run, so a pass never supports a claim.

mod dataset;
mod foreign;
mod lenient;
mod own;
mod records;
mod runs;

use std::fmt;
use std::path::Path;

use rsilab_input::document::{self, Content, Node};
use rsilab_input::wording::{count, quoted};
use rsilab_input::{Error, Fault, bounds, files, secrets};
use rsilab_record::{ClaimName, Finding, FindingCode, Leak, Unknown};
use serde::Serialize;

use crate::format::MARGIN_KEY;
use crate::format::schema::Scope;
use crate::load;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Scenario,
    Dataset,
    Runs,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckReport {
    pub kind: CheckKind,
    pub passed: bool,
    /// Whether this is a whole scenario that `load` reads, and so one that rsilab can run.
    pub runnable: bool,
    /// The first `faults` of them fail the check; the rest are only listed.
    pub findings: Vec<Finding>,
    pub faults: usize,
    /// The fields declared `unknown` that keep a claim from being supported.
    pub blocked: Vec<Unknown>,
    /// The whole report for the terminal, findings included.
    pub lines: Vec<String>,
}

/// What a check has found so far.
#[derive(Default)]
struct Findings {
    faults: Error,
    listed: Error,
    unknowns: Vec<Unknown>,
    lines: Vec<String>,
    runnable: bool,
}

/// Checks a scenario's folder or a file. `Err` means that the input could not be read at all.
pub fn check(path: &Path) -> Result<CheckReport, Error> {
    let path = &load::scenario_file(path)?;
    let mut findings = Findings::default();
    let is_table = ["csv", "tsv", "xlsx", "xlsm"].contains(&files::extension(path).as_str());
    let bytes = if is_table { Vec::new() } else { document::read(path, bounds::TABLE_BYTES)? };
    if !document::is_document(path) && !document::starts_like_json(&bytes) {
        dataset::check_table(path, &mut findings)?;
        return Ok(findings.report(CheckKind::Dataset));
    }
    let text = files::decode(path, &bytes)?;
    let key = secrets::refuse_key(path, &text);
    let mut kind = None;
    let mut syntax = Error::default();
    let mut runs = runs::Runs::default();
    let mut dataset = dataset::RecordSet::default();
    document::each_value(path, &text, &mut syntax, |root, _| {
        let is_first = kind.is_none();
        match *kind.get_or_insert_with(|| classify(&root)) {
            FileContent::Runs => runs.add(&root, &mut findings),
            FileContent::Records => dataset.add(&root, &mut findings),
            FileContent::Package(_) if !is_first => {
                findings.faults.add(&root.place, "a file holds one scenario. Move this one to a file of its own.");
            }
            FileContent::Package(kind) if own::is_own(&root) => match key.clone() {
                Ok(()) => own::check(path, &root, kind, &mut findings),
                // Another message might quote the key.
                Err(error) => findings.faults.absorb(error),
            },
            FileContent::Package(kind) => foreign::check(&root, kind, &mut findings),
        }
    })?;
    findings.faults.absorb(syntax);
    let kind = match kind {
        Some(FileContent::Package(kind)) => kind,
        Some(FileContent::Runs) => runs.finish(path, &mut findings),
        Some(FileContent::Records) => dataset.finish(path, &mut findings),
        None => return Err(Error::unreadable(path.display(), "the file is empty. Check that it was written in full.")),
    };
    Ok(findings.report(kind))
}

#[derive(Clone, Copy)]
enum FileContent {
    Package(CheckKind),
    Runs,
    Records,
}

fn classify(root: &Node) -> FileContent {
    let first = root.items().first().unwrap_or(root);
    let held = |keys: &[&str]| keys.iter().filter(|key| first.get(key).is_some()).count();
    let keys = |scope: Scope| scope.root().keys().filter(|key| *key != "schema_version").collect::<Vec<_>>();
    let of_scenario = held(&keys(Scope::Scenario));
    // One key alone, such as `run_id`, may be a column of a data set.
    let has_attempts = first.get("attempts").is_some_and(|node| matches!(node.content, Content::List(_)));
    if root.get("runs").is_some() || has_attempts || held(&runs::RUN_KEYS) > of_scenario.max(1) {
        FileContent::Runs
    } else if of_scenario == 0 || !root.is_map() || root.any_of(&dataset::LIST_KEYS).is_some() {
        FileContent::Records
    } else if root.get("source_manifest").is_some() && of_scenario == held(&keys(Scope::Dataset)) {
        FileContent::Package(CheckKind::Dataset)
    } else {
        FileContent::Package(CheckKind::Scenario)
    }
}

impl Findings {
    fn fault(&mut self, code: FindingCode, place: impl fmt::Display, message: impl Into<String>) {
        self.faults.add_coded(code, place, message);
    }

    fn leak(&mut self, place: impl fmt::Display, leak: &Leak) {
        let development = quoted(&leak.development);
        let held_out = quoted(&leak.held_out);
        let message = format!("{development} (development) and {held_out} (final) are related: {}.", leak.cause);
        self.fault(FindingCode::GroupLeakage, place, message + " Put both on one side.");
    }

    fn unknown(&mut self, field: &str, blocks: &[ClaimName]) {
        if self.unknowns.iter().all(|unknown| unknown.field != field) {
            self.unknowns.push(Unknown { field: field.into(), blocks: blocks.to_vec() });
        }
    }

    fn report(self, kind: CheckKind) -> CheckReport {
        let Self { faults, listed, unknowns, mut lines, runnable } = self;
        let (blocked, mut harmless): (Vec<_>, Vec<_>) =
            unknowns.into_iter().partition(|unknown| !unknown.blocks.is_empty());
        for Unknown { field, blocks } in &blocked {
            let claims: Vec<String> = blocks.iter().map(ClaimName::to_string).collect();
            lines.push(format!("`{field}` is unknown, which blocks {}.", claims.join(", ")));
        }
        if let Some(position) = harmless.iter().position(|unknown| unknown.field == MARGIN_KEY) {
            harmless.remove(position);
            lines.push(format!(
                "`{MARGIN_KEY}` is unknown, which blocks no claim. Only the verdict no_meaningful_effect is out of reach."
            ));
        }
        if !harmless.is_empty() {
            let fields: Vec<&str> = harmless.iter().map(|unknown| unknown.field.as_str()).collect();
            lines.push(format!("Unknown, and blocking no claim: {}.", fields.join(", ")));
        }
        for (word, found) in [("note", &listed), ("fault", &faults)] {
            lines.extend(found.faults.iter().map(|fault| format!("{word} [{}] {fault}", fault.code)));
            if found.unlisted > 0 {
                lines.push(format!("and {} more", found.unlisted));
            }
        }
        let passed = faults.faults.is_empty();
        let number = faults.faults.len();
        lines.push(if passed {
            "Passed. A static check certifies no execution or benefit.".into()
        } else {
            format!("Failed, with {}.", count(number + faults.unlisted, "fault"))
        });
        let runnable = runnable && faults.faults.iter().all(|fault| fault.code != FindingCode::InvalidFormat);
        let finding = |fault: Fault| Finding { code: fault.code, message: fault.message, evidence: vec![fault.place] };
        let findings = faults.faults.into_iter().chain(listed.faults).map(finding).collect();
        CheckReport { kind, passed, runnable, findings, faults: number, blocked, lines }
    }
}
