//! How a revision is classed, from its change and its probes.

use rsilab_record::{Change, Failure, ProbeOutcome};

use super::events::audit;
use super::study::Action::{NewImprover, NewProgram, Nothing, RollBack};
use super::study::{Setup, Study, forge};
use crate::Probes;
use crate::RevisionClass::{self, *};

fn revise(study: &mut Study, change: Change, probe: ProbeOutcome) {
    study.recursive().attempts[0] = NewImprover(change);
    study.recursive().probe = probe;
}

fn differs(in_prompt: bool) -> ProbeOutcome {
    ProbeOutcome::Differs { at: String::new(), in_prompt }
}

#[test]
fn only_changed_logic_that_acts_differently_and_then_installs_something_shows_recursion() {
    use rsilab_record::Body::Probed;
    fn differs_only_after_its_last_change(study: &mut Study) {
        forge!("recursive/0", "probed", 2, Probed(probe) => probe.outcome = differs(false))(study);
        study.recursive().attempts[3] = Nothing;
        study.recursive().probe = ProbeOutcome::Equal {};
    }
    let once_nondeterministic =
        forge!("recursive/0", "probed", 0, Probed(probe) => probe.outcome = ProbeOutcome::Nondeterministic {});
    let cases: [(Setup, RevisionClass, Probes, bool); 13] = [
        (|_| {}, ChangedLogicRan, Probes::Differ, true),
        (|s| revise(s, Change::Logic, ProbeOutcome::Equal {}), ChangedLogicRan, Probes::Equal, false),
        (
            |s| revise(s, Change::Logic, ProbeOutcome::Unfinished(Failure::limit(""))),
            ChangedLogicRan,
            Probes::None,
            false,
        ),
        (once_nondeterministic, ChangedLogicRan, Probes::None, false),
        (differs_only_after_its_last_change, ChangedLogicRan, Probes::Differ, false),
        (|s| s.recursive().changed_code_runs = false, ChangedCodeNeverRan, Probes::Differ, false),
        (|s| revise(s, Change::Text, differs(true)), OnlyPromptChanged, Probes::Differ, false),
        (|s| revise(s, Change::Text, differs(false)), OnlyConstantsChanged, Probes::Equal, false),
        (|s| revise(s, Change::Constants, differs(true)), OnlyConstantsChanged, Probes::Differ, false),
        (|s| revise(s, Change::Cosmetic, ProbeOutcome::Equal {}), SameAfterNormalising, Probes::Equal, false),
        (|s| revise(s, Change::Cosmetic, differs(true)), NotExamined, Probes::Differ, false),
        (|s| revise(s, Change::Unknown, differs(true)), NotExamined, Probes::Differ, false),
        (Study::withhold_scores, ChangedLogicRan, Probes::Differ, false),
    ];
    for (row, (setup, class, probes, shows_recursion)) in cases.into_iter().enumerate() {
        let found = &audit(setup).generations[0];
        assert_eq!((found.class, found.probes, found.shows_recursion), (class, probes, shows_recursion), "row {row}");
    }
}

#[test]
fn a_generation_that_was_rolled_back_keeps_what_it_did_before() {
    let audit = audit(|s| s.recursive().attempts = [NewImprover(Change::Logic), NewProgram, RollBack, NewProgram]);
    let found = &audit.generations[0];
    assert_eq!((found.rolled_back, found.attempts, found.changes_installed), (true, 2, 1));
    assert_eq!(audit.findings, []);
}
