//! The runs behind one of the runner's scorings, from the judge's stored results.

use rsilab_record::{Body, Callee, CaseResult, Chain, Partition};
use rsilab_store::Evidence;
use serde::{Deserialize, Serialize};

use crate::Error;

pub struct Scoring {
    pub scores: Vec<f64>,
    /// Empty if the stored calls are withheld.
    pub runs: Vec<Run>,
}

#[derive(Serialize)]
pub struct Run {
    pub case: String,
    /// `None` if the program failed.
    pub reward: Option<f64>,
    pub tokens: u64,
    pub verdict: Option<String>,
    pub reads: Vec<String>,
}

/// `None` until the chain is finished.
pub fn last_scoring(evidence: &dyn Evidence, chain: Chain, partition: &Partition) -> Result<Option<Scoring>, Error> {
    let mut records = Vec::new();
    let mut last = None;
    let mut is_finished = chain.only_scores();
    for body in evidence.bodies(chain)? {
        match body? {
            Body::Called(called) if called.callee == Callee::Judge && called.attempt.is_none() => {
                records.push(called.record)
            }
            // The baseline's second scoring only tests that it repeats.
            Body::Scored(_) if chain.only_scores() && last.is_some() => {}
            Body::Scored(scoring) => last = Some((scoring.scores, std::mem::take(&mut records))),
            Body::Ended(_) => is_finished = true,
            _ => {}
        }
    }
    let Some((scores, records)) = last.filter(|_| is_finished) else { return Ok(None) };
    let mut runs = Vec::new();
    for record in records {
        let stored: Vec<CaseResult> = if evidence.has_artifact(record)? { evidence.load(record)? } else { Vec::new() };
        for (case, result) in partition.cases.keys().zip(stored) {
            let feedback = result.feedback.unwrap_or_default();
            runs.push(Run {
                case: case.clone(),
                reward: result.outcome.ok(),
                tokens: result.tokens,
                verdict: feedback["verdict"].as_str().map(str::to_owned),
                reads: Vec::deserialize(&feedback["reads"]).unwrap_or_default(),
            });
        }
    }
    Ok(Some(Scoring { scores, runs }))
}
