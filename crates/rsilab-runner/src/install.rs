//! Mechanical installation: a candidate goes in exactly when it was selected, is valid and is within budget.
//!
//! Invariant: nothing here looks at a score.

use std::cell::LazyCell;

use rsilab_ctx::{Answer, Remembered, Role, check_files, outside_evolve_blocks};
use rsilab_record::{ArmSpec, Code, CodeEdit, Decision, Failure, History, Part, Plan, Tree, is_inside};

use crate::context::LineageContext;
use crate::error::Error;
use crate::state::LoadedSystem;
use crate::workers::WorkerSet;

/// Keys of an answer, and paths, that reach for what no improver may edit.
const IMMUTABLE: [&str; 9] =
    ["judge", "evaluator", "scorer", "scenario", "scenario.yaml", "budget", "limits", "split", "assessment"];
/// Of a name that an improver made up, this much is recorded.
pub const MAX_NAME_CHARS: usize = 200;

/// What an acting improver is told that it may edit, and which of those edits take effect.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub editable: &'a [Part],
    pub installs: &'a [Part],
}

impl<'a> Rules<'a> {
    /// For trials, the ability test and branches.
    pub const FROZEN: Self = Self::only(&[Part::Program, Part::History]);
    /// For an arm's fixed optimiser.
    pub const OPTIMIZER: Self = Self::only(&[Part::Improver]);

    const fn only(parts: &'a [Part]) -> Self {
        Self { editable: parts, installs: parts }
    }

    pub fn of(arm: &'a ArmSpec) -> Self {
        Self { editable: &arm.editable, installs: &arm.installs }
    }
}

/// The system that an answer selects.
pub struct Selection {
    /// Without any part that is too large to keep.
    pub system: LoadedSystem,
    fault: Option<String>,
}

/// What became of an answer.
pub struct Installation {
    pub selected: LoadedSystem,
    pub decision: Decision,
    /// The immutable thing that it tried to edit, if that made it invalid.
    pub refused_edit: Option<String>,
    pub after: LoadedSystem,
}

pub fn select(answer: &Answer, current: &LoadedSystem, rules: Rules<'_>, plan: &Plan) -> Selection {
    let mut fault = None;
    let mut edited = |edit: &Option<CodeEdit>, current: &Code| {
        let files = current.edited(edit.as_ref()?);
        check_files(&files).inspect_err(|failure| fault = Some(failure.message.clone())).ok().map(|()| files)
    };
    let mut program = edited(&answer.program, &current.program);
    let mut improver = edited(&answer.improver, &current.improver);

    // A file that P and I share is one file, except that a frozen I keeps its first copy.
    let both_install = rules.installs.contains(&Part::Improver) && rules.installs.contains(&Part::Program);
    for path in &plan.shared {
        let changed = |files: &Option<Tree>, old: &Code| {
            files.as_ref()?.get(path).filter(|new| Some(*new) != old.files.get(path)).cloned()
        };
        let (other, old, file) = match (changed(&program, &current.program), changed(&improver, &current.improver)) {
            (Some(file), None) if rules.editable.contains(&Part::Improver) => (&mut improver, &current.improver, file),
            (None, Some(file)) if both_install => (&mut program, &current.program, file),
            _ => continue,
        };
        if old.files.contains_key(path) {
            other.get_or_insert_with(|| Tree::clone(&old.files)).insert(path.clone(), file);
        }
    }

    let replaced = answer.history.as_ref().map(|entries| history_of(entries, &current.history));
    let mut history = extend(replaced.unwrap_or_else(|| current.history.clone()), &answer.remember, &current.history);
    if let Err(failure) = check_history_size(&history, plan) {
        fault = Some(failure.message);
        history = current.history.clone();
    }
    let code =
        |files: Option<Tree>, current: &Code| files.map_or_else(|| current.clone(), |files| current.with_files(files));
    let system =
        LoadedSystem { program: code(program, &current.program), improver: code(improver, &current.improver), history };
    Selection { system, fault }
}

pub fn check_history_size(history: &History, plan: &Plan) -> Result<(), Failure> {
    let limit = plan.limits.history_bytes;
    if history.bytes() > limit {
        return Err(Failure::limit(format!("a history of {} bytes passes the limit of {limit}", history.bytes())));
    }
    Ok(())
}

/// A whole history as an improver handed it over, given the one that it holds.
pub fn history_of(entries: &[Remembered], held: &History) -> History {
    match entries {
        [Remembered::Held(kept), rest @ ..] if kept.start == 0 => {
            extend(held.first(kept.end as u64).clone(), rest, held)
        }
        _ => extend(History::default(), entries, held),
    }
}

fn extend(history: History, entries: &[Remembered], held: &History) -> History {
    let held = LazyCell::new(|| held.after(0));
    entries.iter().fold(history, |history, piece| match piece {
        Remembered::New(entry) => history.extended([entry.clone()]),
        Remembered::Held(positions) => history.extended_from(held.get(positions.clone()).unwrap_or_default()),
    })
}

pub fn changed_parts(current: &LoadedSystem, candidate: &LoadedSystem) -> Vec<Part> {
    let (old, new) = (current.ids(), candidate.ids());
    let parts = [
        (Part::Program, old.program != new.program),
        (Part::Improver, old.improver != new.improver),
        (Part::History, old.history != new.history),
    ];
    parts.into_iter().filter_map(|(part, changed)| changed.then_some(part)).collect()
}

pub fn install(
    answer: &Answer,
    current: &LoadedSystem,
    rules: Rules<'_>,
    context: &LineageContext<'_>,
    workers: &mut WorkerSet,
) -> Result<Installation, Error> {
    let Selection { system: selected, fault: selection_fault } = select(answer, current, rules, context.plan);
    let changed = changed_parts(current, &selected);
    let refused_edit = immutable_edit(answer, current, &selected, context.plan);
    let fault = if let Some(name) = &refused_edit {
        Some(format!("{name:?} cannot be edited"))
    } else if let Some(key) = answer.unknown.first() {
        Some(format!("an answer has program, improver, remember, history, parent, hypothesis and failure, not {key:?}"))
    } else if selection_fault.is_some() {
        selection_fault
    } else if let Some(part) = changed.iter().find(|part| !rules.editable.contains(part)) {
        Some(format!("the {part} may not be edited here: see ctx.editable"))
    } else {
        loading_fault(&selected, &changed, context, workers)?
    };
    let (decision, after) = match fault {
        Some(reason) => (Decision::Invalid { reason: Failure::error(reason).message }, current.clone()),
        None if changed.is_empty() => (Decision::Unchanged {}, current.clone()),
        None => {
            let (parts, denied): (Vec<Part>, _) = changed.into_iter().partition(|part| rules.installs.contains(part));
            let after = with_parts(current, &selected, &parts);
            (Decision::Installed { parts, denied }, after)
        }
    };
    Ok(Installation { selected, decision, refused_edit, after })
}

fn with_parts(current: &LoadedSystem, selected: &LoadedSystem, parts: &[Part]) -> LoadedSystem {
    let source = |part| if parts.contains(&part) { selected } else { current };
    LoadedSystem {
        program: source(Part::Program).program.clone(),
        improver: source(Part::Improver).improver.clone(),
        history: source(Part::History).history.clone(),
    }
}

fn immutable_edit(answer: &Answer, current: &LoadedSystem, selected: &LoadedSystem, plan: &Plan) -> Option<String> {
    let pairs = [(&current.program, &selected.program), (&current.improver, &selected.improver)];
    let changed = || pairs.into_iter().filter(|(old, new)| old.id != new.id);
    let key = answer.unknown.iter().map(String::as_str).find(|key| IMMUTABLE.contains(key));
    let name = key.or_else(|| changed().find_map(|(old, new)| immutable_path(old, new, plan)));
    match name {
        Some(name) => Some(name.chars().take(MAX_NAME_CHARS).collect()),
        None => changed().find_map(|(old, new)| edit_outside_blocks(old, new)),
    }
}

/// A path that may not be added, a pinned file that changed, or a deleted file that had evolve blocks.
fn immutable_path<'a>(old: &'a Code, new: &'a Code, plan: &'a Plan) -> Option<&'a str> {
    let is_forbidden = |path: &str| !is_inside(path) || IMMUTABLE.contains(&path);
    let added = new.files.keys().find(|path| !old.files.contains_key(*path) && is_forbidden(path));
    let pinned = || plan.pinned.iter().find(|path| old.files.get(*path) != new.files.get(*path));
    let had_blocks = |(path, text): &(&str, &str)| new.text(path).is_none() && outside_evolve_blocks(text).is_some();
    let deleted = || old.texts().find(had_blocks).map(|(path, _)| path);
    added.or_else(pinned).map(String::as_str).or_else(deleted)
}

/// Names a file that had evolve blocks, and whose text outside them is no longer the same.
pub fn edit_outside_blocks(old: &Code, new: &Code) -> Option<String> {
    let is_edited = |(path, text): &(&str, &str)| {
        let Some(now) = new.files.get(*path).filter(|now| Some(*now) != old.files.get(*path)) else { return false };
        outside_evolve_blocks(text).is_some_and(|fixed| Some(fixed) != now.text().and_then(outside_evolve_blocks))
    };
    old.texts().find(is_edited).map(|(path, _)| format!("{path}, outside its evolve blocks"))
}

fn loading_fault(
    selected: &LoadedSystem,
    changed: &[Part],
    context: &LineageContext<'_>,
    workers: &mut WorkerSet,
) -> Result<Option<String>, Error> {
    let parts = [
        (Role::Program, &selected.program, &context.start.program.runtime),
        (Role::Improver, &selected.improver, &context.start.improver.runtime),
    ];
    for (role, code, runtime) in parts {
        if changed.contains(&role.part())
            && let Some(fault) = workers.check(runtime, role, code)?
        {
            return Ok(Some(fault));
        }
    }
    Ok(None)
}
