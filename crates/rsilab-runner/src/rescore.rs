//! Replay at the level `scores`, for an improver with its own loop: its evaluations and the runner's scorings run again,
//! and its search does not.

use rsilab_record::{Body, Cost, Receipt};

use crate::artifacts::ArtifactSource;
use crate::broker::{Broker, EvaluateCall};
use crate::error::Error;
use crate::lineage::Lineage;
use crate::scoring::score;
use crate::workers::WorkerSet;

/// The last scoring is on the cases of `scoring_workers`, or else on the lineage's own.
pub fn rescore(mut lineage: Lineage<'_, '_>, mut scoring_workers: Option<WorkerSet>) -> Result<(), Error> {
    loop {
        let mut events = lineage.journal.recorded_step()?;
        let Some(last) = events.pop() else { return Ok(()) };
        for event in &events {
            if let Body::Evaluated(receipt) = event {
                evaluate_again(&mut lineage, receipt)?;
            }
        }
        if let Body::Scored(_) = last {
            let plan = lineage.context.plan;
            let repeats = plan.analysis.repeats.div_ceil(if lineage.is_over() { 1 } else { plan.checkpoints });
            let Lineage { state, context, workers, journal, .. } = &mut lineage;
            let workers = scoring_workers.as_mut().unwrap_or(workers);
            let scoring = score(&state.system, state.spent.attempts, repeats, context, workers, journal)?;
            lineage.record(Body::Scored(scoring))?;
        } else {
            lineage.journal.skip_recorded_step();
            lineage.state.apply(&last, lineage.journal)?;
        }
        lineage.journal.commit()?;
    }
}

fn evaluate_again(lineage: &mut Lineage<'_, '_>, receipt: &Receipt) -> Result<(), Error> {
    let Lineage { state, context, workers, journal, .. } = lineage;
    let Some(key) = receipt.key else { return Ok(()) };
    if !receipt.cases.iter().all(|case| context.positions.contains_key(case)) {
        return Err(Error::NotAsRecorded("an evaluation is of a case that the improver cannot reach".to_owned()));
    }
    let call = EvaluateCall {
        program: journal.code(receipt.program, &state.system.program)?,
        history: state.system.history.clone(),
        cases: receipt.cases.clone(),
        seed: receipt.seed,
        trace: false,
    };
    let mut broker = Broker::new(context, workers, journal, &state.system, receipt.attempt);
    broker.evaluate(&call, key, receipt.depth, Cost::UNLIMITED).map(drop)
}
