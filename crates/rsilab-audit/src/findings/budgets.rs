//! Whether the arms that stand in for the recursive one, and the first system's rivals, spent what it did.
//! Other controls need only the same caps.

use std::collections::BTreeSet;

use rsilab_record::{ArmName, ArmRole, FindingCode};

use crate::finding_log::FindingLog;
use crate::record::Record;
use crate::sides::Runs;
use crate::spending;

const MATCHED: [ArmRole; 2] = [ArmRole::Frozen, ArmRole::ExternalTuning];

pub fn check(record: &Record<'_>, findings: &mut FindingLog) {
    let plan = record.plan;
    let recursive = record.name_in_role(ArmRole::Recursive);
    let controls = MATCHED.into_iter().filter_map(|role| recursive.zip(record.name_in_role(role)));
    let searches = |name: &&ArmName| plan.searches(**name);
    let first = plan.compared.first().filter(searches);
    let rivals = plan.compared.iter().skip(1).filter(searches).filter_map(|rival| Some((*first?, *rival)));
    for (treatment, control) in BTreeSet::from_iter(controls.chain(rivals)) {
        let [ours, theirs] = [treatment, control].map(|arm| Runs::of_arm(record, arm));
        if let Some(reason) = spending::advantage(&ours, &theirs, record.plan) {
            let evidence = ours.all().zip(theirs.all()).flat_map(|(ours, theirs)| [ours.last, theirs.last]);
            findings.add_single(FindingCode::UnmeteredResources, format!("Budgets do not match: {reason}."), evidence);
        }
    }
}
