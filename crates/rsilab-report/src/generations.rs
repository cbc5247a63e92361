//! The improver's generations, for a reviewer: the list, and one generation's diff with what was seen of it.

use rsilab_audit::{Generation, Probes, RevisionClass};
use rsilab_record::{Part, Verdict};
use rsilab_store::Evidence;

use crate::Error;
use crate::diff::{FileDiff, between};
use crate::text::{paragraph, row, table};

fn probes(generation: &Generation) -> &'static str {
    match generation.probes {
        Probes::None => "none",
        Probes::Equal => "equal",
        Probes::Differ => "differ",
    }
}

fn verdict(generation: &Generation) -> &'static str {
    match generation.review.as_ref().map(|review| review.verdict) {
        Some(Verdict::Real) => "real",
        Some(Verdict::Inert) => "inert",
        None => "-",
    }
}

pub fn generation_table(generations: &[Generation]) -> String {
    if generations.is_empty() {
        return "No revised improver was installed.".to_owned();
    }
    let mut rows = vec![row([
        "lineage",
        "generation",
        "installed at",
        "ladder",
        "probes",
        "acted",
        "changes",
        "review",
        "recursion",
    ])];
    rows.extend(generations.iter().map(|generation| {
        vec![
            generation.lineage.to_string(),
            generation.generation.to_string(),
            generation.installed_at.to_string(),
            generation.class.to_string(),
            probes(generation).to_owned(),
            generation.attempts.to_string(),
            generation.changes_installed.to_string(),
            verdict(generation).to_owned(),
            if generation.shows_recursion { "shown" } else { "-" }.to_owned(),
        ]
    }));
    table("<>><<>><<", &rows)
}

pub fn generation_details(evidence: &dyn Evidence, generation: &Generation) -> Result<(String, Vec<FileDiff>), Error> {
    let diffs = between(evidence, Part::Improver, generation.replaced, generation.improver)?;
    let mut text = generation_table(std::slice::from_ref(generation)) + "\n";
    if generation.rolled_back {
        text += "It crashed three attempts in a row, and was rolled back.\n\n";
    }
    if let Some(review) = &generation.review {
        text +=
            &(paragraph("Review: ", &format!("{} ({}, key {})", review.reason, review.reviewer, review.key)) + "\n");
        if review.verdict == Verdict::Real && generation.class == RevisionClass::SameAfterNormalising {
            text += "It has no effect: no review lifts a revision that is the same after normalising.\n\n";
        } else if review.after_assess {
            text += "It was signed after the final families were opened, so it can only take a gain away.\n\n";
        }
    }
    text.extend(diffs.iter().map(|file| file.diff.as_str()));
    Ok((text, diffs))
}
