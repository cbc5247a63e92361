//! Which arm a run belongs to, where other runners name arms as they like.

use rsilab_input::document::Node;
use rsilab_record::ArmRole;
use rsilab_systems::{PRESETS, Preset};

use super::Run;
use super::attempt::Attempt;
use super::statements::{self, has, has_pair};

const REVISING: &str = "recurs* self treatment";

pub fn role(run: &Node, attempts: &[Attempt]) -> Option<ArmRole> {
    let named = label(run).and_then(Node::text).and_then(preset_role);
    named.or_else(|| (is_called_control(&label_words(run)) && keeps_improver(attempts)).then_some(ArmRole::Frozen))
}

/// An arm with a name that says nothing counts too, if its improver never changes.
pub fn is_primary_control(run: &Run) -> bool {
    match run.arm {
        Some(role) => role == ArmRole::Frozen,
        None => keeps_improver(&run.attempts) && !has(&label_words(run.root), REVISING),
    }
}

fn label(run: &Node) -> Option<&Node> {
    run.get("condition_and_reset").map(|condition| condition.get("arm").unwrap_or(condition))
}

fn label_words(run: &Node) -> Vec<String> {
    let said = label(run).map(statements::read).unwrap_or_default();
    said.into_iter().filter(|statement| !statement.is_denied()).flat_map(|statement| statement.words).collect()
}

fn is_called_control(words: &[String]) -> bool {
    let is_fixed = has(words, "frozen control") || has_pair(words, "fixed", "i improver");
    is_fixed && !has(words, REVISING) || has(words, "disabled") || has_pair(words, "non", REVISING)
}

fn keeps_improver(attempts: &[Attempt]) -> bool {
    let first = attempts.first().and_then(|attempt| attempt.acting);
    attempts.iter().all(|attempt| attempt.acting == first && attempt.improver == first)
}

/// The role of the preset whose name the text starts with, as in `frozen-I, reset from the start`.
fn preset_role(text: &str) -> Option<ArmRole> {
    let text = text.trim().to_lowercase().replace(['_', ' '], "-");
    let is_named = |preset: &&Preset| match text.strip_prefix(preset.name().as_str()) {
        Some(rest) => {
            ["", "-i", "-improver", "-arm", "-control"].contains(&rest.split([',', ';', ':']).next().unwrap_or(""))
        }
        None => false,
    };
    PRESETS.iter().find(is_named).map(|preset| preset.role)
}
