//! One lineage, attempt, event or artifact in full.

use rsilab_record::{Body, Chain, Code, ContentId, File, Plan};
use rsilab_store::Evidence;
use serde_json::{Value, json};

use crate::diff::between_systems;
use crate::exploration::{entries, memory_table, timeline};
use crate::log::{describe, log};
use crate::lookup::find_attempt;
use crate::text::one_line;
use crate::{Error, Target};

const CODE_WITHHELD: &str = "\nThis bundle withholds the code and the history.\n";

/// As text and as JSON.
pub fn show(evidence: &dyn Evidence, plan: &Plan, target: &Target) -> Result<(String, Value), Error> {
    match target {
        Target::Event(id, event) => {
            let value = json!({ "id": id, "event": event });
            Ok((format!("{}\n{}", describe(&event.body), serde_json::to_string_pretty(&value)?), value))
        }
        Target::Artifact(id) if *id == plan.held_out.dataset => {
            Err(Error::Refused("that artifact holds the final outcomes, which only `rsilab assess` opens".to_owned()))
        }
        Target::Artifact(id) => artifact(evidence, *id),
        Target::Attempt(chain, number) => attempt(evidence, *chain, *number),
        Target::Entry(chain, id) => {
            let timeline = timeline(evidence, plan, *chain, id)?;
            Ok((timeline.to_string(), json!(timeline)))
        }
        Target::Chain(chain) => lineage(evidence, plan, *chain),
    }
}

fn attempt(evidence: &dyn Evidence, chain: Chain, number: u64) -> Result<(String, Value), Error> {
    let record = find_attempt(evidence, chain, number)?;
    let mut text = format!("{chain}/{number}: {}\n\n", describe(&Body::Attempted(record.attempt.clone())));
    for (id, body) in &record.events {
        text += &format!("  {}  {:<11}  {}\n", id.0.short(), body.kind(), describe(body));
    }
    for line in &record.attempt.log {
        text += &format!("  log: {}\n", one_line(line));
    }
    let diffs = if evidence.withholds_scores()? {
        text += CODE_WITHHELD;
        None
    } else {
        let diffs = between_systems(evidence, record.before, record.selected())?;
        text.extend(diffs.iter().map(|file| format!("\n{}", file.diff)));
        Some(diffs)
    };
    let events: Vec<Value> = record.events.iter().map(|(id, body)| json!({ "id": id, "body": body })).collect();
    Ok((text, json!({ "id": record.id, "attempt": record.attempt, "events": events, "diffs": diffs })))
}

fn lineage(evidence: &dyn Evidence, plan: &Plan, chain: Chain) -> Result<(String, Value), Error> {
    let lines = log(evidence, Some(chain), false)?;
    let mut text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    if evidence.withholds_scores()? {
        return Ok((text + CODE_WITHHELD, json!({ "events": lines, "program": null })));
    }
    if plan.task.has_workspace {
        let memory: Vec<Value> = entries(evidence, chain)?.into_iter().map(|(_, entry)| entry).collect();
        text += &format!("\n{}", memory_table(evidence, chain)?);
        return Ok((text, json!({ "events": lines, "memory": memory })));
    }
    let mut program = Value::Null;
    if let Some(Body::Ended(ending)) = lines.last().map(|line| &line.event.body) {
        let (listing, files) = artifact(evidence, ending.system.program)?;
        text += &format!("\nThe program that it ended with:\n\n{listing}");
        program = files;
    }
    Ok((text, json!({ "events": lines, "program": program })))
}

fn artifact(evidence: &dyn Evidence, id: ContentId) -> Result<(String, Value), Error> {
    let bytes = evidence.checked_artifact(id)?;
    if let Ok(code) = evidence.load_code(id, None) {
        return Ok((listing(evidence, &code)?, json!(code.files)));
    }
    Ok(match serde_json::from_slice::<Value>(&bytes) {
        Ok(value) => (serde_json::to_string_pretty(&value)?, value),
        // One file of a program or an improver.
        Err(_) => {
            let file = File::new(bytes);
            (contents(&file), json!(file))
        }
    })
}

/// A file of large code is only listed, since it can be shown by its id. Format 1 stored no file under an id.
fn listing(evidence: &dyn Evidence, code: &Code) -> Result<String, Error> {
    let is_small = code.is_small();
    let mut text = String::new();
    for (path, file) in code.files.iter() {
        text += &if !is_small && evidence.has_artifact(file.id())? {
            format!("{}  {:>9} bytes  {}\n", file.id().short(), file.bytes().len(), one_line(path))
        } else {
            format!("# {}\n{}\n", one_line(path), contents(file))
        };
    }
    Ok(text)
}

fn contents(file: &File) -> String {
    file.text().map_or_else(|| format!("({} bytes that are not text)", file.bytes().len()), str::to_owned)
}
