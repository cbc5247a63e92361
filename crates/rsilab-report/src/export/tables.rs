//! Tidy tables: one observation a row, with the same columns in every study.

use rsilab_record::{Body, Chain, Decision};
use rsilab_store::Evidence;

use super::cell::{Cell, ColumnType, RowSink};
use crate::{AuditedStudy, Error};

#[derive(Clone, Copy)]
pub enum Table {
    /// Each lineage's last program, and the starting program, on each case.
    Scores,
    Attempts,
    /// Without the note, which may quote an outcome, and the event's id, which would confirm a guess at one.
    RestrictedAttempts,
    Contrasts,
}

impl Table {
    pub(super) fn columns(self) -> Vec<(&'static str, ColumnType)> {
        use ColumnType::{Integer, Number, Text};
        let groups: &[(&'static str, ColumnType)] = match self {
            Self::Scores => &[("arm", Text), ("lineage", Integer), ("partition family case", Text), ("score", Number)],
            Self::Attempts | Self::RestrictedAttempts => &[
                ("arm", Text),
                ("lineage attempt generation", Integer),
                ("decision installed", Text),
                ("queries steps tokens", Integer),
                ("note event", Text),
                ("money", Number),
            ],
            Self::Contrasts => &[
                ("claim a b partition status", Text),
                ("estimate low high p margin", Number),
                ("holds_for claim_status", Text),
            ],
        };
        groups.iter().flat_map(|&(names, kind)| names.split(' ').map(move |name| (name, kind))).collect()
    }

    pub(super) fn write(self, evidence: &dyn Evidence, study: &AuditedStudy, sink: RowSink<'_>) -> Result<(), Error> {
        match self {
            Self::Scores => scores(evidence, study, sink),
            Self::Attempts => attempts(evidence, study, false, sink),
            Self::RestrictedAttempts => attempts(evidence, study, true, sink),
            Self::Contrasts => contrasts(study, sink),
        }
    }
}

fn text(value: impl ToString) -> Cell {
    Cell::Text(value.to_string())
}

fn side(is_final: bool) -> Cell {
    text(if is_final { "final" } else { "development" })
}

fn scores(evidence: &dyn Evidence, study: &AuditedStudy, sink: RowSink<'_>) -> Result<(), Error> {
    for &chain in &study.chains {
        let Some((arm, lineage)) = chain.arm_and_lineage() else { continue };
        let mut scores = Vec::new();
        let mut ended = chain.only_scores();
        for body in evidence.bodies(chain)? {
            match body? {
                Body::Scored(scoring) => scores = scoring.scores,
                Body::Ended(_) => ended = true,
                _ => {}
            }
        }
        let partition = if chain.is_final() { &study.plan.held_out } else { &study.plan.development };
        for ((case, family), score) in partition.cases.iter().zip(scores).filter(|_| ended) {
            let arm = text(arm.as_ref().map_or("baseline", |arm| arm.as_str()));
            let lineage = Cell::Integer(lineage.into());
            sink(vec![arm, lineage, side(chain.is_final()), text(family), text(case), Cell::Number(score)])?;
        }
    }
    Ok(())
}

fn attempts(
    evidence: &dyn Evidence,
    study: &AuditedStudy,
    is_restricted: bool,
    sink: RowSink<'_>,
) -> Result<(), Error> {
    for &chain in &study.chains {
        let Chain::Develop { arm, lineage } = chain else { continue };
        for stored in evidence.chain(chain)? {
            let stored = stored?;
            let Body::Attempted(attempt) = stored.event()?.body else { continue };
            let own_note = attempt.candidate.and_then(|candidate| candidate.failure.or(candidate.hypothesis));
            let ending = if attempt.decision.crash().is_some() { "failed" } else { "stopped" };
            let (decision, parts, note) = match attempt.decision {
                Decision::Installed { parts, .. } => ("installed", parts, own_note),
                Decision::Unchanged {} => ("unchanged", Vec::new(), own_note),
                Decision::Invalid { reason } => ("invalid", Vec::new(), Some(reason)),
                Decision::Failed(failure) => (ending, Vec::new(), Some(failure.message)),
            };
            let mut row = vec![text(arm), Cell::Integer(lineage.into()), Cell::Integer(attempt.attempt)];
            row.push(attempt.generation.map_or(Cell::Empty, |generation| Cell::Integer(generation.into())));
            row.extend([text(decision), text(parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))]);
            row.extend([attempt.cost.queries, attempt.cost.steps, attempt.cost.tokens].map(Cell::Integer));
            if is_restricted {
                row.extend([Cell::Empty, Cell::Empty]);
            } else {
                row.extend([note.map_or(Cell::Empty, Cell::Text), text(stored.id)]);
            }
            row.push(
                study
                    .audit
                    .arms
                    .get(&arm)
                    .and_then(|summary| summary.spent.money)
                    .map_or(Cell::Empty, |_| Cell::Number(attempt.cost.in_currency())),
            );
            sink(row)?;
        }
    }
    Ok(())
}

fn contrasts(study: &AuditedStudy, sink: RowSink<'_>) -> Result<(), Error> {
    for (name, claim) in &study.audit.claims {
        for contrast in &claim.contrasts {
            let is_final = contrast.scope == rsilab_audit::Scope::Final;
            let names = [text(name), text(&contrast.a), text(&contrast.b), side(is_final), text(contrast.status)];
            let numbers = [Some(contrast.estimate), contrast.low, contrast.high, contrast.p, contrast.margin];
            let numbers = numbers.map(|number| number.map_or(Cell::Empty, Cell::Number));
            sink(names.into_iter().chain(numbers).chain([text(contrast.holds_for), text(claim.status)]).collect())?;
        }
    }
    Ok(())
}
