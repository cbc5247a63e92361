//! From memory to outcome: where an entry came from, what became of it, who read it, and what it is worth.

use std::collections::BTreeMap;
use std::fmt;

use rsilab_audit::{Contrast, Scope};
use rsilab_record::{Body, Chain, Entry, Omission, Plan, TailEntry};
use rsilab_store::Evidence;
use serde::Serialize;
use serde_json::Value;

use super::families::{differences, family_means};
use super::runs::{Run, Scoring, last_scoring};
use crate::Error;
use crate::text::{estimate, one_line, paragraph, row, table};

/// The history that a lineage ended with, each entry with the attempt that added it.
pub(crate) fn entries(evidence: &dyn Evidence, chain: Chain) -> Result<Vec<(u64, Value)>, Error> {
    let (_, plan) = evidence.plan()?;
    let arm = chain.arm_and_lineage().and_then(|(arm, _)| plan.arm(arm?));
    let starting: Vec<Entry> = evidence.load(arm.map_or(plan.start.history, |arm| arm.start.history))?;
    // `None` stands for an entry that the lineage started with.
    let mut entries: Vec<Option<(u64, Entry)>> = vec![None; starting.len()];
    for body in evidence.bodies(chain)? {
        let Body::Attempted(attempt) = body? else { continue };
        let Some(delta) = attempt.installed_history() else { continue };
        // A format 1 plan leaves out the one entry that an arm put before the starting ones.
        if delta.kept > entries.len() as u64 {
            entries.insert(0, None);
        }
        let replaced = entries.split_off(entries.len().min(delta.kept as usize));
        let tail = delta.with_entries(evidence.load(delta.added)?).into_tail(replaced.len() as u64);
        entries.extend(tail.map(|entry| match entry {
            TailEntry::Added(entry) => Some((attempt.attempt, entry)),
            TailEntry::Replaced(position) => replaced[position].clone(),
        }));
    }
    let parsed = |(attempt, entry): (u64, Entry)| (attempt, serde_json::from_str(entry.get()).unwrap_or_default());
    Ok(entries.into_iter().flatten().map(parsed).collect())
}

fn text_field(entry: &Value, key: &str) -> String {
    one_line(entry[key].as_str().unwrap_or_default())
}

fn is_knowledge(entry: &Value) -> bool {
    matches!(entry["kind"].as_str(), Some("rule" | "file" | "answer"))
}

/// Each rule, file and stored answer as it stands, and why each stage stopped.
pub fn memory_table(evidence: &dyn Evidence, chain: Chain) -> Result<String, Error> {
    let entries = entries(evidence, chain)?;
    let latest: BTreeMap<String, &Value> = entries
        .iter()
        .filter(|(_, entry)| is_knowledge(entry))
        .map(|(_, entry)| (text_field(entry, "id"), entry))
        .collect();
    let line = |(id, entry): (&String, &&Value)| {
        row([
            id,
            &text_field(entry, "kind"),
            &text_field(entry, "status"),
            &text_field(entry, "text").chars().take(70).collect::<String>(),
        ])
    };
    let stops = entries.iter().filter(|(_, entry)| entry["kind"] == "stop");
    let stops = stops.map(|(_, stop)| {
        paragraph("  ", &format!("{} stopped: {}.", text_field(stop, "of"), text_field(stop, "reason")))
    });
    Ok(format!(
        "Memory, {} entries. For the story of one: rsilab show STUDY {chain}:ID\n{}{}",
        latest.len(),
        table("<<<<", &latest.iter().map(line).collect::<Vec<_>>()),
        stops.collect::<String>()
    ))
}

#[derive(Serialize)]
pub struct EntryTimeline {
    pub revisions: Vec<AddedEntry>,
    /// The episodes that it came from.
    pub origins: Vec<AddedEntry>,
    /// The episodes that read it.
    pub practice: Vec<AddedEntry>,
    /// The runs of the runner's own scoring that read it, with memory frozen.
    pub scored: Vec<Run>,
    /// With it against without it, over the development families. `None` until that has been run.
    pub worth: Option<Contrast>,
}

#[derive(Serialize)]
pub struct AddedEntry {
    pub attempt: u64,
    pub entry: Value,
}

pub fn timeline(evidence: &dyn Evidence, plan: &Plan, chain: Chain, id: &str) -> Result<EntryTimeline, Error> {
    let entries = entries(evidence, chain)?;
    let matching = |test: &dyn Fn(&Value) -> bool| -> Vec<AddedEntry> {
        let found = entries.iter().filter(|(_, entry)| test(entry));
        found.map(|(attempt, entry)| AddedEntry { attempt: *attempt, entry: entry.clone() }).collect()
    };
    let revisions = matching(&|entry| entry["id"] == id);
    let (arm, lineage) = match chain {
        Chain::Develop { arm, lineage } if !revisions.is_empty() => (arm, lineage),
        _ => {
            let hint = format!("`rsilab show STUDY {chain}` lists its memory");
            return Err(Error::Refused(format!("{chain} has no entry {id:?}; {hint}")));
        }
    };
    let developed = last_scoring(evidence, chain, &plan.development)?;
    let worth = match &developed {
        Some(with_it) => worth(evidence, plan, with_it, &Omission { arm, lineage, entry: id.to_owned() })?,
        None => None,
    };
    let assessed = last_scoring(evidence, Chain::Assess { arm, lineage }, &plan.held_out)?;
    let runs = developed.into_iter().chain(assessed).flat_map(|scoring| scoring.runs);
    let lists = |list: &Value, item: &Value| list.as_array().is_some_and(|items| items.contains(item));
    let is_origin = |entry: &Value| {
        entry["id"].is_string() && revisions.iter().any(|revision| lists(&revision.entry["episodes"], &entry["id"]))
    };
    Ok(EntryTimeline {
        origins: matching(&is_origin),
        practice: matching(&|entry| lists(&entry["reads"], &id.into())),
        scored: runs.filter(|run| run.reads.iter().any(|read| read == id)).collect(),
        revisions,
        worth,
    })
}

/// From the last time that the study scored the lineage without the entry.
fn worth(
    evidence: &dyn Evidence,
    plan: &Plan,
    with_it: &Scoring,
    wanted: &Omission,
) -> Result<Option<Contrast>, Error> {
    let omissions = evidence.bodies(Chain::Study)?.flatten().filter_map(|body| match body {
        Body::Omitted(omission) => Some(omission),
        _ => None,
    });
    let Some((_, omission)) = omissions.zip(0..).filter(|(found, _)| found == wanted).last() else { return Ok(None) };
    let Some(without) = last_scoring(evidence, Chain::Without { omission }, &plan.development)? else {
        return Ok(None);
    };
    let [ours, theirs] = [with_it, &without].map(|scoring| family_means(&plan.development, &scoring.scores, |_| true));
    // There is one lineage, so the families are the only sample.
    Ok(Contrast::over_families(plan, ["with", "without"], Scope::Development, &differences(plan, &ours, &theirs)))
}

impl fmt::Display for EntryTimeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dated = |added: &AddedEntry, text: String| paragraph(&format!("  attempt {:<3} ", added.attempt), &text);
        let episode = |added: &AddedEntry| {
            let [id, case, verdict, report] =
                ["id", "case", "verdict", "report"].map(|key| text_field(&added.entry, key));
            dated(added, format!("{id}, on {case}: {verdict}. {report:?}"))
        };
        let revision = |added: &AddedEntry| {
            let [status, why, text] = ["status", "why", "text"].map(|key| text_field(&added.entry, key));
            dated(added, if status.is_empty() { format!("{text:?}") } else { format!("{status} ({why}): {text:?}") })
        };
        let run = |run: &Run| {
            let reward = run.reward.map_or("the program failed".to_owned(), |reward| format!("reward {reward:.2}"));
            paragraph("  ", &format!("{}: {reward}, verifier {}", run.case, run.verdict.as_deref().unwrap_or("silent")))
        };
        let worth = self
            .worth
            .as_ref()
            .map_or("not measured: `rsilab explore worth` runs the same seeds without it".to_owned(), |worth| {
                format!("{}, with it against without it, on the development families", estimate(worth))
            });
        let sections = [
            ("It came from", self.origins.iter().map(episode).collect::<String>()),
            ("Its revisions", self.revisions.iter().map(revision).collect()),
            ("Read in practice", self.practice.iter().map(episode).collect()),
            ("Read with memory frozen", self.scored.iter().map(run).collect()),
            ("Its worth", paragraph("  ", &worth)),
        ];
        let section = |(heading, lines): (&str, String)| {
            format!("{heading}\n{}", if lines.is_empty() { "  none\n" } else { &lines })
        };
        f.write_str(&sections.map(section).join("\n"))
    }
}
