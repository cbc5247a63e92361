//! One tidy table: each lineage's last program, and the starting program, on each case.

use std::io::Write;

use rsilab_record::{Body, Chain};
use rsilab_store::Evidence;

use crate::{Error, Examined};

pub fn scores(evidence: &dyn Evidence, study: &Examined, out: &mut dyn Write) -> Result<u64, Error> {
    let (plan, mut table, mut rows) = (&study.plan, csv::Writer::from_writer(out), 0);
    table.write_record(["arm", "lineage", "partition", "family", "case", "score"])?;
    for &chain in &study.chains {
        let (arm, lineage, name, partition) = match chain {
            Chain::Baseline { lineage } => ("baseline", lineage, "development", &plan.development),
            Chain::Develop { arm, lineage } => (arm.name(), lineage, "development", &plan.development),
            Chain::AssessBaseline { lineage } => ("baseline", lineage, "final", &plan.protected),
            Chain::Assess { arm, lineage } => (arm.name(), lineage, "final", &plan.protected),
            _ => continue,
        };
        let (mut scores, mut ended) = (Vec::new(), !matches!(chain, Chain::Develop { .. }));
        for body in evidence.bodies(chain)? {
            match body? {
                Body::Scored(scoring) => scores = scoring.scores,
                Body::Ended(_) => ended = true,
                _ => {}
            }
        }
        for ((case, family), score) in partition.cases.iter().zip(scores).filter(|_| ended) {
            table.write_record([arm, &lineage.to_string(), name, &inert(family), &inert(case), &score.to_string()])?;
            rows += 1;
        }
    }
    table.flush()?;
    Ok(rows)
}

/// A spreadsheet would run a name that starts like a formula.
fn inert(name: &str) -> String {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{name}") } else { name.to_owned() }
}
