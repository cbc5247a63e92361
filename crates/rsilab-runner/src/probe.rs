//! The paired probe: would the generation's predecessor have done the same in the attempt that just ran?
//!
//! The predecessor gets the same inputs and randomness, and the recorded reply to each request that the attempt made
//! too, in whatever order. So a probe costs no query or token, and it compares what is asked and answered, never costs,
//! logs, labels or comments.

use std::collections::{HashMap, VecDeque};

use rsilab_record::{Code, ContentId, Cost, Difference, Failure, FailureKind, Lines, Probe, ProbeOutcome};
use rsilab_sandbox::{Answer, Reply, Run};

use crate::Error;
use crate::arms::Rules;
use crate::broker::{Call, Frame, Site, Transcript, case_info};
use crate::clock::Timed;
use crate::crew::{Crew, Turn};
use crate::install::selected;

const SELF_PROBES: usize = 5;

pub struct Observed<'a> {
    pub frame: &'a Frame<'a>,
    pub rules: Rules,
    pub generation: u32,
    pub transcript: Transcript,
    pub run: &'a Run<Answer>,
}

/// The code without blank lines and comments, so that stamping a program does not pass for changing it.
pub fn gist(code: &Code) -> ContentId {
    let mut hasher = rsilab_record::Hasher::default();
    for (path, text) in code.files.iter() {
        let has_comments = path.ends_with(".star") || path.ends_with(".py");
        let comment = |line: &str| {
            line.match_indices('#')
                .map(|(at, _)| at)
                .find(|at| has_comments && (line[..*at].trim().is_empty() || !line[*at..].contains(['"', '\''])))
        };
        let lines = text.lines().map(|line| line[..comment(line).unwrap_or(line.len())].trim_end());
        lines
            .filter(|line| !line.is_empty())
            .for_each(|line| [line, "\n"].iter().for_each(|part| hasher.update(part.as_bytes())));
        hasher.update(&[0]);
    }
    hasher.finish()
}

/// What some code does in the observed attempt's place.
struct Rerun {
    run: Run<Answer>,
    /// If it made a request that the attempt did not: whether that was to a model.
    parted: Option<bool>,
    /// The attempt made a request that it did not.
    asks_more: bool,
}

impl Observed<'_> {
    fn rerun(&self, code: &Code, site: &Site<'_>, crew: &mut Crew) -> Result<Rerun, Error> {
        let frame = self.frame;
        let seconds = site.clock.for_improver(|| Timed::Probe { attempt: frame.number });
        let input = Frame { acting: code, ..*frame }.input(site, Cost::default(), seconds, true);
        let mut unasked: HashMap<ContentId, VecDeque<_>> = HashMap::new();
        self.transcript.iter().for_each(|exchange| unasked.entry(exchange.digest).or_default().push_back(exchange));
        let (mut remaining, mut parted) = (input.remaining, None);
        let mut turn = crew.improve(input, &frame.system.history)?;
        loop {
            let (session, request) = match turn {
                Turn::Asks(session, request) => (session, request),
                Turn::Done(run) => {
                    return Ok(Rerun { run, parted, asks_more: unasked.values().any(|left| !left.is_empty()) });
                }
            };
            let value = match frame.resolve(request, site) {
                Ok(Call::CaseInfo(position)) => Ok(case_info(&crew.dataset, position)),
                Ok(call) => match call.digest()?.and_then(|digest| unasked.get_mut(&digest)?.pop_front()) {
                    Some(exchange) => {
                        remaining = remaining.less(exchange.cost);
                        exchange.reply.clone()
                    }
                    None => {
                        parted = Some(matches!(call, Call::Model(_)));
                        Err(Failure::new(FailureKind::Error, "the probe has its answer"))
                    }
                },
                Err(denial) => Err(denial.failure()),
            };
            turn = crew.reply(session, value.map(|value| Reply { value, remaining }))?;
        }
    }
}

pub fn probe(
    observed: Observed<'_>,
    control: &Code,
    difference: &Difference,
    site: &Site<'_>,
    crew: &mut Crew,
) -> Result<Probe, Error> {
    let Observed { frame, rules, generation, run, .. } = observed;
    let Rerun { run: old, parted, asks_more } = observed.rerun(control, site, crew)?;
    let answer = |run: &Run<Answer>| {
        let system =
            run.result.as_ref().ok().map(|answer| selected(answer, frame.system, rules, site.plan)).transpose()?;
        Ok::<_, Error>(system.map(|(system, _)| (gist(&system.program), gist(&system.improver), system.history.id())))
    };
    let cut_short =
        |run: &Run<Answer>| run.result.as_ref().err().filter(|failure| failure.kind != FailureKind::Error).cloned();
    let differs = |at: &str, in_prompt| ProbeOutcome::Differs { at: at.to_owned(), in_prompt };
    let confounded = || {
        ProbeOutcome::Unfinished(Failure::new(
            FailureKind::Error,
            "a call whose result is discarded may explain the difference",
        ))
    };
    let discarded = difference.discarded;
    let mut outcome = match (cut_short(&old), cut_short(run), parted) {
        (Some(failure), ..) => ProbeOutcome::Unfinished(failure),
        // A request that the attempt might have made next is no difference.
        (_, Some(failure), _) if !asks_more || parted.is_none() => ProbeOutcome::Unfinished(failure),
        (.., Some(_)) if discarded != Default::default() => confounded(),
        (.., Some(in_prompt)) => differs("a request that only the predecessor makes", in_prompt),
        _ if answer(&old)? != answer(run)? => {
            if discarded.draws == 0 {
                differs("the answer", false)
            } else {
                confounded()
            }
        }
        _ if asks_more && discarded == Default::default() => {
            differs("a request that the predecessor does not make", false)
        }
        _ => ProbeOutcome::Equal {},
    };
    // Outside Starlark, code can read a clock. Then it differs from itself too, and a difference shows nothing.
    if site.plan.outside.is_some() && cut_short(run).is_none() && matches!(outcome, ProbeOutcome::Differs { .. }) {
        for _ in 0..SELF_PROBES {
            let again = observed.rerun(frame.acting, site, crew)?;
            if let Some(failure) = cut_short(&again.run) {
                outcome = ProbeOutcome::Unfinished(failure);
                break;
            }
            if again.parted.is_some() || again.asks_more || answer(&again.run)? != answer(run)? {
                outcome = ProbeOutcome::Nondeterministic {};
                break;
            }
        }
    }
    let (changed_ran, deleted_ran) = (common(&difference.changed, &run.ran), common(&difference.deleted, &old.ran));
    Ok(Probe { attempt: frame.number, generation, changed_ran, deleted_ran, outcome, audit_steps: old.steps })
}

fn common(wanted: &Lines, ran: &Lines) -> Lines {
    let both = wanted.iter().filter_map(|(path, lines)| Some((path.clone(), lines & ran.get(path)?)));
    both.filter(|(_, lines)| !lines.is_empty()).collect()
}
