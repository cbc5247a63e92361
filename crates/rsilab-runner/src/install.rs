//! Mechanical installation: a candidate goes in exactly when it was selected, is valid and is within budget.
//!
//! Invariant: nothing here looks at a score.

use rsilab_record::{Code, Files, History, Part, Plan};
use rsilab_sandbox::{Answer, Remembered, Role, check_files, is_inside, outside_evolve_blocks};

use crate::Error;
use crate::arms::Rules;
use crate::crew::Crew;
use crate::state::Live;

/// Keys of an answer, and paths, that reach for what no improver may edit.
const IMMUTABLE: [&str; 9] =
    ["judge", "evaluator", "scorer", "scenario", "scenario.yaml", "budget", "limits", "split", "assessment"];

pub enum Verdict {
    Unchanged,
    Install {
        parts: Vec<Part>,
        denied: Vec<Part>,
    },
    /// `immutable` names what it tried to edit, if that was the fault.
    Invalid {
        reason: String,
        immutable: Option<String>,
    },
}

/// The system that an answer selects, less any part too large to keep, and the reason if there is one.
pub fn selected(answer: &Answer, current: &Live, rules: Rules, plan: &Plan) -> Result<(Live, Option<String>), Error> {
    let mut too_large = None;
    let mut within = |files: &Option<Files>, current: &Code| {
        let files = files.as_ref().filter(|files| check_files(files).map_err(|f| too_large = Some(f.message)).is_ok());
        files.map_or_else(|| Files::clone(&current.files), Files::clone)
    };
    let (mut program, mut improver) =
        (within(&answer.program, &current.program), within(&answer.improver, &current.improver));
    // A file that P and I share is one file, except that a frozen I keeps its first copy.
    for path in &plan.start.shared {
        let edited =
            |files: &Files, code: &Code| files.get(path).filter(|text| Some(*text) != code.files.get(path)).cloned();
        match (edited(&program, &current.program), edited(&improver, &current.improver)) {
            (Some(text), None) if rules.editable.contains(&Part::Improver) => improver.insert(path.clone(), text),
            (None, Some(text))
                if rules.installs.contains(&Part::Improver) && rules.installs.contains(&Part::Program) =>
            {
                program.insert(path.clone(), text)
            }
            _ => None,
        };
    }
    let base = answer
        .history
        .as_ref()
        .map_or_else(|| current.history.clone(), |entries| history_of(entries, &current.history));
    let mut history = extend(base, &answer.remember, &current.history);
    if history.bytes() > plan.limits.history_bytes {
        too_large = Some(too_much_history(&history, plan));
        history = current.history.clone();
    }
    let code =
        |files: Files, current: &Code| if files == *current.files { Ok(current.clone()) } else { Code::new(files) };
    Ok((
        Live { program: code(program, &current.program)?, improver: code(improver, &current.improver)?, history },
        too_large,
    ))
}

pub fn too_much_history(history: &History, plan: &Plan) -> String {
    format!("a history of {} bytes passes the limit of {}", history.bytes(), plan.limits.history_bytes)
}

/// A whole history as an improver handed it over, given the one that it holds.
pub fn history_of(entries: &[Remembered], held: &History) -> History {
    let in_place = |(position, entry): &(usize, &Remembered)| matches!(entry, Remembered::Held(at) if at == position);
    let kept = entries.iter().enumerate().take_while(in_place).count();
    extend(held.first(kept as u64).clone(), &entries[kept..], held)
}

fn extend(history: History, entries: &[Remembered], held: &History) -> History {
    let mut all = None;
    history.extended(entries.iter().filter_map(|entry| match entry {
        Remembered::New(entry) => Some(entry.clone()),
        Remembered::Held(position) => all.get_or_insert_with(|| held.entries()).get(*position).cloned(),
    }))
}

pub fn changed_parts(current: &Live, candidate: &Live) -> Vec<Part> {
    let (old, new) = (current.ids(), candidate.ids());
    let parts = [
        (Part::Program, old.program != new.program),
        (Part::Improver, old.improver != new.improver),
        (Part::History, old.history != new.history),
    ];
    parts.into_iter().filter_map(|(part, changed)| changed.then_some(part)).collect()
}

/// The candidate that an answer selects, and what is to be done with it.
pub fn decide(
    answer: &Answer,
    current: &Live,
    rules: Rules,
    plan: &Plan,
    crew: &mut Crew,
) -> Result<(Live, Verdict), Error> {
    let (candidate, too_large) = selected(answer, current, rules, plan)?;
    let changed = changed_parts(current, &candidate);
    let invalid = |reason: String| Verdict::Invalid { reason, immutable: None };
    let verdict = if let Some(name) = immutable_edit(answer, current, &candidate, plan) {
        Verdict::Invalid { reason: format!("{name:?} cannot be edited"), immutable: Some(name) }
    } else if let Some(key) = answer.unknown.first() {
        invalid(format!(
            "an answer has program, improver, remember, history, parent, hypothesis and failure, not {key:?}"
        ))
    } else if let Some(reason) = too_large {
        invalid(reason)
    } else if let Some(part) = changed.iter().find(|part| !rules.editable.contains(part)) {
        invalid(format!("the {part} may not be edited here: see ctx.editable"))
    } else if let Some(reason) = unloadable(&candidate, &changed, plan, crew)? {
        invalid(reason)
    } else if changed.is_empty() {
        Verdict::Unchanged
    } else {
        let (parts, denied) = changed.into_iter().partition(|part| rules.installs.contains(part));
        Verdict::Install { parts, denied }
    };
    Ok((candidate, verdict))
}

pub fn installed(current: &Live, candidate: &Live, parts: &[Part]) -> Live {
    let from = |part| if parts.contains(&part) { candidate } else { current };
    Live {
        program: from(Part::Program).program.clone(),
        improver: from(Part::Improver).improver.clone(),
        history: from(Part::History).history.clone(),
    }
}

fn immutable_edit(answer: &Answer, current: &Live, candidate: &Live, plan: &Plan) -> Option<String> {
    let key = answer.unknown.iter().find(|key| IMMUTABLE.contains(&key.as_str()));
    let path = [(&current.program, &candidate.program), (&current.improver, &candidate.improver)].into_iter().find_map(
        |(old, new)| {
            // The reference methods' names are reserved too: a system that called one up would not be its own work.
            let forbidden =
                |path: &str| !is_inside(path) || IMMUTABLE.contains(&path) || path.ends_with(crate::reference::SUFFIX);
            let added = new.files.keys().find(|path| !old.files.contains_key(*path) && forbidden(path));
            let is_fenced = |(path, text): &(&String, &String)| {
                !new.files.contains_key(*path) && outside_evolve_blocks(text).is_some()
            };
            let pinned = || plan.start.pinned.iter().find(|path| old.files.get(*path) != new.files.get(*path));
            added.or_else(pinned).or_else(|| old.files.iter().find(is_fenced).map(|(path, _)| path))
        },
    );
    let fenced = || {
        outside_blocks(&current.program.files, &candidate.program.files)
            .or_else(|| outside_blocks(&current.improver.files, &candidate.improver.files))
    };
    key.or(path).map(|name| name.chars().take(200).collect()).or_else(fenced)
}

/// Names a file that had evolve blocks, and whose text outside them is no longer the same.
pub fn outside_blocks(old: &Files, new: &Files) -> Option<String> {
    let edited = |(path, text): &(&String, &String)| {
        let Some(now) = new.get(*path).filter(|now| now != text) else { return false };
        outside_evolve_blocks(text).is_some_and(|fixed| Some(fixed) != outside_evolve_blocks(now))
    };
    old.iter().find(edited).map(|(path, _)| format!("{path}, outside its evolve blocks"))
}

fn unloadable(candidate: &Live, changed: &[Part], plan: &Plan, crew: &mut Crew) -> Result<Option<String>, Error> {
    for (role, code) in [(Role::Program, &candidate.program), (Role::Improver, &candidate.improver)] {
        // Loading takes microseconds or never ends, so this limit needs no reading back in replay.
        if changed.contains(&role.part())
            && let Err(failure) = crew.check(role, code, 5.0 * plan.limits.seconds_per_case)?
        {
            return Ok(Some(format!("the {} does not load: {}", role.part(), failure.message)));
        }
    }
    Ok(None)
}
