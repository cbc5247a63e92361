//! The paired probe: would the generation's predecessor have done the same in the attempt that just ran?
//!
//! The predecessor gets the same inputs and randomness, and the recorded reply for as long as it asks the same. So a
//! probe costs no query, and it compares requests and answers, never costs, logs or labels.

use rsilab_record::{Code, Cost, Difference, Failure, FailureKind, Lines, Probe, ProbeOutcome, System};
use rsilab_sandbox::{Answer, Reply, Run};

use crate::Error;
use crate::arms::Rules;
use crate::broker::{Call, Frame, Site, Transcript, case_info};
use crate::clock::Timed;
use crate::crew::{Crew, Turn};
use crate::install::selected;

pub struct Observed<'a> {
    pub frame: &'a Frame<'a>,
    pub rules: Rules,
    pub generation: u32,
    pub transcript: Transcript,
    pub run: &'a Run<Answer>,
}

pub fn probe(
    observed: Observed<'_>,
    control: &Code,
    difference: &Difference,
    site: &Site<'_>,
    crew: &mut Crew,
) -> Result<Probe, Error> {
    let Observed { frame, rules, generation, transcript, run } = observed;
    let input = Frame { acting: control, ..*frame }.input(site, Cost::default(), true);
    let seconds = site.clock.for_improver(|| Timed::Probe { attempt: frame.number });
    let (mut remaining, mut recorded, mut parted) = (input.remaining, transcript.into_iter().zip(1..), None);
    let mut turn = crew.improve(input, &frame.system.history, seconds)?;
    let old = loop {
        let (session, request) = match turn {
            Turn::Asks(session, request) => (session, request),
            Turn::Done(old) => break old,
        };
        let reply = match frame.resolve(request, site) {
            Ok(Call::CaseInfo(position)) => Ok(Reply { value: case_info(&crew.material, position), remaining }),
            Ok(call) => match (call.digest()?, recorded.next()) {
                (asked, Some(((digest, reply), _))) if asked == Some(digest) => reply,
                (_, instead) => {
                    parted = Some(instead.map(|(_, number)| number));
                    Err(Failure::new(FailureKind::Error, "the probe has its answer"))
                }
            },
            Err(denial) => Err(denial.failure()),
        };
        remaining = reply.as_ref().map_or(remaining, |reply| reply.remaining);
        turn = crew.reply(session, reply)?;
    };

    let answer = |run: &Run<Answer>| -> Result<Option<System>, Error> {
        run.result.as_ref().ok().map(|answer| Ok(selected(answer, frame.system, rules, site.plan)?.0.ids())).transpose()
    };
    let cut_short =
        |run: &Run<Answer>| run.result.as_ref().err().filter(|failure| failure.kind != FailureKind::Error).cloned();
    let outcome = match (parted, cut_short(&old).or_else(|| cut_short(run)), recorded.next()) {
        (Some(Some(number)), ..) | (None, None, Some((_, number))) => {
            ProbeOutcome::Differs { at: format!("request {number}") }
        }
        (_, Some(failure), _) => ProbeOutcome::Unfinished(failure),
        (Some(None), None, _) => ProbeOutcome::Differs { at: "a request that is no longer made".to_owned() },
        _ if answer(&old)? != answer(run)? => ProbeOutcome::Differs { at: "the answer".to_owned() },
        _ => ProbeOutcome::Equal {},
    };
    Ok(Probe {
        attempt: frame.number,
        generation,
        changed_ran: common(&difference.changed, &run.ran),
        deleted_ran: common(&difference.deleted, &old.ran),
        outcome,
        audit_steps: old.steps,
    })
}

fn common(wanted: &Lines, ran: &Lines) -> Lines {
    let both = wanted.iter().filter_map(|(path, lines)| Some((path.clone(), lines & ran.get(path)?)));
    both.filter(|(_, lines)| !lines.is_empty()).collect()
}
