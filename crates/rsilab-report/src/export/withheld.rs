//! Which artifacts a bundle leaves out.

use std::collections::BTreeSet;

use rsilab_record::{ContentId, Standing};
use rsilab_store::Evidence;

use crate::{Error, Examined};

/// The final outcomes, for as long as nobody has opened them: passing a bundle around must not expose them.
pub fn unopened(study: &Examined) -> Option<ContentId> {
    let protected = &study.plan.protected;
    (study.audit.standing == Standing::Development && !protected.cases.is_empty()).then_some(protected.material)
}

/// The judge's tables, and every history and stored call, since those may copy from them.
pub fn outcome_artifacts(evidence: &dyn Evidence, study: &Examined) -> Result<BTreeSet<ContentId>, Error> {
    let mut ids =
        BTreeSet::from([study.plan.development.material, study.plan.protected.material, study.plan.start.history]);
    for logged in evidence.events()? {
        ids.extend(logged?.event()?.body.restricted_artifact());
    }
    Ok(ids)
}
