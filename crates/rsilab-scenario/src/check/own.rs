//! A scenario or data set in rsilab's own format: everything that `load` checks, and leaks across the split.

use std::collections::BTreeSet;
use std::path::Path;

use rsilab_input::document::Node;
use rsilab_input::wording::{quoted, some_of};
use rsilab_record::FindingCode;
use rsilab_tasks::{Dataset, leakage};

use super::{CheckKind, Findings};
use crate::format::schema::Scope;
use crate::load::{self, Overrides, PartialScenario};

/// Any one sign is enough, so that a damaged scenario does not pass the laxer check for other runners' packages.
pub fn is_own(root: &Node) -> bool {
    load::declares_task(root)
        || root.get("feedback_contract.steps_per_attempt").is_some()
        || root.get("initial_workspace.improver_hash").and_then(Node::text) == Some("computed")
}

pub fn check(path: &Path, root: &Node, kind: CheckKind, findings: &mut Findings) {
    let whole = kind == CheckKind::Scenario;
    let mut partial = PartialScenario::read(path, root, if whole { Scope::Scenario } else { Scope::Dataset });
    let mut faults = std::mem::take(&mut partial.faults);
    findings.unknowns.clone_from(&partial.unknowns);
    let mut warnings = Vec::new();
    if let Some(source) = &partial.source {
        findings.lines.clone_from(&source.summary);
        warnings.clone_from(&source.warnings);
        if let Some(sides) = &partial.sides {
            let families = |side: &Dataset| side.cases().iter().map(|case| &case.family).collect::<BTreeSet<_>>().len();
            findings.lines.push(load::split_sentence(families(&sides.development), families(&sides.held_out)));
            for leak in leakage::leaks(&sides.development, &sides.held_out, &partial.derivations) {
                findings.leak(&sides.place, &leak);
            }
        } else if !whole {
            findings.lines.push("There is no split, so family separation was not checked.".into());
            findings.lines.extend(leakage::duplicate_families(&source.dataset).iter().take(20).map(|names| {
                format!("{} hold duplicate records; a split must keep them together.", some_of(names, 8))
            }));
        }
    }
    if let Some(package) = whole.then(|| partial.finish(String::new(), &Overrides::default(), &mut faults)).flatten() {
        findings.runnable = faults.faults.is_empty();
        for leak in package.leaks_in_start() {
            let path = quoted(&leak.development);
            let case = quoted(&leak.held_out);
            let message = format!("{path}: {} (case {case}). Remove the copy.", leak.cause);
            findings.fault(FindingCode::GroupLeakage, root.place_of("initial_workspace"), message);
        }
        warnings = package.warnings;
    }
    findings.lines.extend(warnings);
    findings.faults.absorb(faults);
}
