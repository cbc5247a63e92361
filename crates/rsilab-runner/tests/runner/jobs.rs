//! Chains and cases that run side by side.

use crate::fixture::{IMPROVER, Scenario};

#[test]
fn the_number_of_jobs_changes_no_event() {
    let scenario = Scenario::new(IMPROVER);
    // Random and failing in places, so that a result in the wrong position would show.
    scenario.write(
        "program.star",
        "DOSE = 6\ndef solve(ctx):\n    return int(ctx.random() * 16) if ctx.query(DOSE) else 0\n",
    );
    let event_ids = |jobs| {
        let finished = scenario.develop_with(&["recursive", "frozen"], 4, jobs);
        assert!(!finished.events("baseline/0", "scored")[0]["failures"].as_array().unwrap().is_empty());
        finished.study.evidence().events().unwrap().map(|event| event.unwrap().id).collect::<Vec<_>>()
    };
    let one_by_one = event_ids(1);
    // With 8 and 64, a scoring has four workers, and more workers than cases.
    for jobs in [2, 8, 64] {
        assert_eq!(event_ids(jobs), one_by_one, "{jobs} jobs");
    }
}
