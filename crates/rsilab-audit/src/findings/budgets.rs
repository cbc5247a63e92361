//! Whether the arms that stand in for the recursive one spent what it did. Other controls need only the same caps.

use rsilab_record::{ArmRole, FindingCode};

use crate::finding_log::FindingLog;
use crate::record::Record;
use crate::sides::Runs;
use crate::spending;

const MATCHED: [ArmRole; 2] = [ArmRole::Frozen, ArmRole::ExternalTuning];

pub fn check(record: &Record<'_>, findings: &mut FindingLog) {
    let Some(recursive) = record.name_in_role(ArmRole::Recursive) else { return };
    let ours = Runs::of_arm(record, recursive);
    for control in MATCHED.into_iter().filter_map(|role| record.name_in_role(role)) {
        let theirs = Runs::of_arm(record, control);
        if let Some(reason) = spending::advantage(&ours, &theirs, record.plan) {
            let evidence = ours.all().zip(theirs.all()).flat_map(|(ours, theirs)| [ours.last, theirs.last]);
            findings.add_single(FindingCode::UnmeteredResources, format!("Budgets do not match: {reason}."), evidence);
        }
    }
}
