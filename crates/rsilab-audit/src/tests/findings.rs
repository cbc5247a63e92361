//! Each finding that an honest record can hold, and the near misses that are none.

use rsilab_record::FindingCode::*;
use rsilab_record::*;

use super::claims::revise_only_in_form;
use super::events::audit;
use super::study::Action::{NewImprover, Nothing, Rename};
use super::study::{Events, Setup, Study, forge, id};

/// Each study must have exactly these findings, and one of them must say this.
#[track_caller]
pub fn check(cases: &[(Setup, &[FindingCode], &str)]) {
    for (row, (setup, expected, text)) in cases.iter().enumerate() {
        let findings = audit(*setup).findings;
        let mut codes: Vec<FindingCode> = findings.iter().map(|finding| finding.code).collect();
        codes.dedup();
        let is_said = expected.is_empty() || findings.iter().any(|finding| finding.message.contains(text));
        let messages: Vec<&str> = findings.iter().map(|finding| &*finding.message).collect();
        assert!(codes == *expected && is_said, "row {row}, {text:?}: {codes:?} {messages:#?}");
    }
}

/// The first attempt of the chain tries another improver, which comes up with the program that is then installed.
fn add_trial(events: &mut Events, chain: &str, from_history: bool) {
    let trial = Trial {
        attempt: 1,
        depth: 0,
        improver: id("another"),
        from_history,
        budget: Cost::default(),
        seed: 0,
        attempts: 1,
        program: id("program 1"),
        failure: None,
        cost: Cost::default(),
    };
    events.insert(chain, "attempted", Body::Tried(trial));
    let Body::Attempted(attempt) = events.body(chain, "attempted", 0) else { unreachable!() };
    attempt.calls += 1;
}

pub fn frozen_runs_stored_code(study: &mut Study) {
    study.forgery = |events| add_trial(events, "frozen/0", true);
}

#[test]
fn honest_studies_have_none() {
    check(&[
        (|_| {}, &[], ""),
        (|s| s.set_arms("recursive no-install external-tuning ablation idle other"), &[], ""),
        (Study::withhold_scores, &[], ""),
        (|s| s.forgery = |events| add_trial(events, "recursive/0", true), &[], ""),
    ]);
}

#[test]
fn improvers_that_did_not_really_change() {
    fn first_revision(study: &mut Study, change: Change) {
        study.recursive().attempts[0] = NewImprover(change);
    }
    let unloaded: Setup = |study| {
        revise_only_in_form(study);
        forge!("recursive/0", "revised", 0, Body::Revised(revision) => {
            revision.difference.as_mut().unwrap().unloaded.push("spare.star".to_owned())
        })(study)
    };
    let too_late: Setup = |s| s.recursive().attempts = [Nothing, Nothing, Nothing, NewImprover(Change::Logic)];
    check(&[
        (
            |s| s.recursive().attempts[0] = Nothing,
            &[UnchangedImprover],
            "in recursive/0, recursive/1, recursive/2 and 12 more.",
        ),
        (|s| s.recursive().attempts[0] = Rename, &[UnchangedImprover, InertRevision], "under other file names"),
        (too_late, &[UnusedRevision], "installed, but never acted"),
        (|s| s.recursive().attempts[3] = NewImprover(Change::Logic), &[], ""),
        (|s| s.set_arms("no-install"), &[UnusedRevision], "never lets one take over"),
        (unloaded, &[UnusedRevision, InertRevision], "a file that nothing loads"),
        (revise_only_in_form, &[InertRevision], "only comments"),
        (|s| first_revision(s, Change::Constants), &[InertRevision], "only constants"),
        (|s| first_revision(s, Change::Unknown), &[], ""),
        (|s| s.recursive().changed_code_runs = false, &[InertRevision], "never ran"),
        (|s| s.recursive().probe = ProbeOutcome::Equal {}, &[InertRevision], "acted like its predecessor"),
        (|s| s.recursive().probe = ProbeOutcome::Nondeterministic {}, &[InertRevision], "cost or chance"),
        (|s| s.review = Some(Verdict::Inert), &[InertRevision], "A signed review"),
    ]);
}

#[test]
fn controls_that_are_none() {
    fn in_the_sandbox(study: &mut Study, frozen_seconds: f64, recursive_seconds: f64) {
        study.plan.sandbox = Some(SandboxSpec::default());
        study.arm("frozen").cpu_seconds = frozen_seconds;
        study.recursive().cpu_seconds = recursive_seconds;
    }
    fn more_steps(study: &mut Study, queries_per_attempt: u64) {
        study.recursive().steps = 1_000_000;
        ["recursive", "frozen"].into_iter().for_each(|arm| study.arm(arm).queries = queries_per_attempt);
    }
    check(&[
        (|s| s.arm("frozen").queries = 8, &[UnmeteredResources], "frozen spent 80% of the queries"),
        (|s| s.arm("frozen").queries = 9, &[], ""),
        (|s| s.arm("reference").queries = 1, &[], ""),
        (|s| s.recursive().cpu_seconds = 0.6, &[UnmeteredResources], "work that steps do not count"),
        (|s| s.recursive().cpu_seconds = 0.4, &[], ""),
        (|s| s.arm("memory").queries = 1, &[], ""),
        (|s| s.arm("fixed-search").queries = 1, &[], ""),
        (|s| in_the_sandbox(s, 2.0, 4.0), &[UnmeteredResources], "50% of the CPU time"),
        (|s| in_the_sandbox(s, 20.0, 26.0), &[], ""),
        (|s| in_the_sandbox(s, 0.2, 0.6), &[], ""),
        (|s| s.recursive().steps = 1_000_000, &[UnmeteredResources], "0% of the steps"),
        (|s| s.recursive().steps = 1000, &[], ""),
        (|s| more_steps(s, 25), &[], ""),
        (|s| more_steps(s, 23), &[], ""),
        (|s| more_steps(s, 22), &[UnmeteredResources], "0% of the steps"),
        (frozen_runs_stored_code, &[UndeclaredCode], "code from its history"),
        (|s| s.forgery = |events| add_trial(events, "frozen/0", false), &[UndeclaredCode], "another improver made"),
        (|s| s.plan.arms[3].start.improver.code = id("weakened"), &[UnknownControl], "code of fixed-search"),
        (|s| s.plan.arms[4].start.program.runtime = RuntimeSpec::Python, &[UnknownControl], "code of reference"),
    ]);
}

#[test]
fn leaks_and_refused_requests() {
    fn refuse(events: &mut Events, wanted: DeniedAccess) {
        events.insert("recursive/0", "attempted", Body::Refused(Refusal { attempt: 1, wanted }));
    }
    let refused = &[AssessmentInterference][..];
    check(&[
        (
            Study::leak,
            &[GroupLeakage],
            r#""d1", on the development side, and the final group "f1" are related: twins."#,
        ),
        (|s| s.forgery = |e| refuse(e, DeniedAccess::Case("f1".into())), refused, "a protected case"),
        (|s| s.forgery = |e| refuse(e, DeniedAccess::Case("x".into())), refused, "outside the development families"),
        (|s| s.forgery = |e| refuse(e, DeniedAccess::Edit("judge".into())), refused, "something immutable"),
    ]);
}

#[test]
fn programs_that_got_worse() {
    let one_lineage = forge!("frozen/2", "scored", 0, Body::Scored(scoring) => scoring.scores.fill(40.0));
    check(&[
        (|s| s.arm("frozen").gain = -5.0, &[Regression], "On the final families, frozen is worse"),
        (one_lineage, &[Regression], "a program that it had earlier, in frozen/2."),
        (|s| s.arm("frozen").gain = -0.5, &[], ""),
        (|s| s.arm("reference").gain = -5.0, &[], ""),
    ]);
}
