//! One lineage, attempt, event or artifact in full.

use rsilab_record::{Body, ContentId, Event, File, Plan};
use rsilab_store::Evidence;
use serde_json::{Value, json};

use crate::diff::between_systems;
use crate::exploration::{entries, memory_table, story};
use crate::log::{describe, log};
use crate::lookup::step;
use crate::text::one_line;
use crate::{Error, Target};

const CODE_WITHHELD: &str = "\nThis bundle withholds the code and the history.\n";

/// As text and as JSON.
pub fn show(evidence: &dyn Evidence, plan: &Plan, target: &Target) -> Result<(String, Value), Error> {
    let is_withheld = evidence.withholds_scores()?;
    match target {
        Target::Event(id, event) => {
            let value = json!({ "id": id, "event": event });
            Ok((format!("{}\n{}", describe(&event.body), serde_json::to_string_pretty(&value)?), value))
        }
        Target::Artifact(id) if *id == plan.held_out.dataset => {
            Err(Error::Refused("that artifact holds the final outcomes, which only `rsilab assess` opens".to_owned()))
        }
        Target::Artifact(id) => artifact(evidence, *id),
        Target::Attempt(chain, attempt) => {
            let step = step(evidence, *chain, *attempt)?;
            let diffs = (!is_withheld).then(|| between_systems(evidence, step.before, step.selected())).transpose()?;
            let mut text = format!("{chain}/{attempt}: {}\n\n", describe(&Body::Attempted(step.attempt.clone())));
            text.extend(
                step.events
                    .iter()
                    .map(|(id, body)| format!("  {}  {:<11}  {}\n", id.0.short(), body.kind(), describe(body))),
            );
            text.extend(step.attempt.log.iter().map(|line| format!("  log: {}\n", one_line(line))));
            text.extend(diffs.iter().flatten().map(|file| format!("\n{}", file.diff)));
            text.extend(is_withheld.then_some(CODE_WITHHELD));
            let events: Vec<Value> = step.events.iter().map(|(id, body)| json!({ "id": id, "body": body })).collect();
            Ok((text, json!({ "id": step.id, "attempt": step.attempt, "events": events, "diffs": diffs })))
        }
        Target::Entry(chain, id) => {
            let story = story(evidence, plan, *chain, id)?;
            Ok((story.in_words(), json!(story)))
        }
        Target::Chain(chain) => {
            let lines = log(evidence, Some(*chain), false)?;
            let mut text: String = lines.iter().map(|line| format!("{line}\n")).collect();
            let ending = lines.last().and_then(|line| {
                if let Event { body: Body::Ended(ending), .. } = line.event { Some(ending) } else { None }
            });
            if is_withheld {
                return Ok((text + CODE_WITHHELD, json!({ "events": lines, "program": null })));
            }
            if plan.task.has_workspace {
                let memory: Vec<Value> = entries(evidence, *chain)?.into_iter().map(|(_, entry)| entry).collect();
                return Ok((
                    format!("{text}\n{}", memory_table(evidence, *chain)?),
                    json!({ "events": lines, "memory": memory }),
                ));
            }
            let program = ending.map(|ending| artifact(evidence, ending.system.program)).transpose()?;
            text.extend(program.iter().map(|(files, _)| format!("\nThe program that it ended with:\n\n{files}")));
            Ok((text, json!({ "events": lines, "program": program.map(|(_, files)| files) })))
        }
    }
}

fn artifact(evidence: &dyn Evidence, id: ContentId) -> Result<(String, Value), Error> {
    let bytes = evidence.checked_artifact(id)?;
    if let Ok(code) = evidence.load_code(id, None) {
        let listing = code.files.iter().map(|(path, file)| format!("# {}\n{}\n", one_line(path), contents(file)));
        return Ok((listing.collect(), json!(code.files)));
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

fn contents(file: &File) -> String {
    file.text().map_or_else(|| format!("({} bytes that are not text)", file.bytes().len()), str::to_owned)
}
