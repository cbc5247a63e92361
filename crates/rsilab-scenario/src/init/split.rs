//! Draws the split and the workspaces.
//!
//! Invariant: the draw sees the families' names and nothing else, so no outcome, seed or row order can steer it.

use rsilab_record::ContentId;
use rsilab_tasks::Source;

use crate::defaults::{
    FAMILIES_FOR_SIGN_TEST, FAMILIES_PER_WORKSPACE, MAX_WORKSPACES, MIN_FINAL_FAMILIES, MIN_WORKSPACES,
};
use crate::load;

#[derive(Default)]
pub struct Split {
    pub development: Vec<String>,
    pub held_out: Vec<String>,
    /// For each workspace, the families of its query subcases and of its audit subcases.
    pub query: Vec<Vec<String>>,
    pub audit: Vec<Vec<String>>,
}

impl Split {
    pub fn draw(source: &Source) -> Self {
        let mut order: Vec<String> = source.families().into_iter().collect();
        // Names may carry an order that matters, such as that of a series of compounds.
        if !source.dataset.defaults().splits_in_order {
            order.sort_by_cached_key(|name| ContentId::of(name.as_bytes()));
        }
        let mut split = Self {
            development: order.iter().step_by(2).cloned().collect(),
            held_out: order.iter().skip(1).step_by(2).cloned().collect(),
            ..Self::default()
        };
        // Half of three families would give no verdict, and one is enough to develop on.
        if split.held_out.len() < MIN_FINAL_FAMILIES && split.development.len() > 1 {
            split.held_out.extend(split.development.pop());
        }
        let workspaces = MAX_WORKSPACES.min(split.held_out.len() / FAMILIES_PER_WORKSPACE);
        if workspaces >= MIN_WORKSPACES {
            for workspace in 0..workspaces {
                let edge = |workspace: usize| workspace * split.held_out.len() / workspaces;
                let own = &split.held_out[edge(workspace)..edge(workspace + 1)];
                split.query.push(own.iter().step_by(2).cloned().collect());
                split.audit.push(own.iter().skip(1).step_by(2).cloned().collect());
            }
        }
        let sides = [&mut split.development, &mut split.held_out];
        for names in sides.into_iter().chain(&mut split.query).chain(&mut split.audit) {
            names.sort();
        }
        split
    }

    /// The verdicts that so few final families put out of reach, if any.
    pub fn limit(&self, source: &Source) -> Option<String> {
        let families = self.held_out.len();
        load::verdict_limit(source, families).or_else(|| {
            (families < FAMILIES_FOR_SIGN_TEST).then(|| {
                format!(
                    "With {families} final families, a gain that is the same in every lineage and family stays \
                     inconclusive: that takes {FAMILIES_FOR_SIGN_TEST}."
                )
            })
        })
    }

    pub fn workspace_sentence(&self) -> String {
        match self.query.len() {
            0 => format!(
                "Improvement ability cannot be tested: it needs {} final families.",
                MIN_WORKSPACES * FAMILIES_PER_WORKSPACE
            ),
            count => format!("The final families form {count} workspaces for the test of improvement ability."),
        }
    }
}
