//! Draws the split and the workspaces.
//!
//! Invariant: the draw sees the families' names and nothing else, so no outcome, seed or row order can steer it.

use rsilab_tasks::Source;

use crate::defaults::{FAMILIES_FOR_SIGN_TEST, FAMILIES_PER_WORKSPACE, MIN_FINAL_FAMILIES, MIN_WORKSPACES};
use crate::{load, split_rule};

#[derive(Default)]
pub struct Split {
    pub development: Vec<String>,
    pub held_out: Vec<String>,
    /// For each workspace, the families of its query subcases and of its audit subcases.
    pub query: Vec<Vec<String>>,
    pub audit: Vec<Vec<String>>,
    /// It is what `auto` gives, so the scenario need not list it.
    pub is_auto: bool,
}

impl Split {
    pub fn draw(source: &Source) -> Self {
        let order = split_rule::in_order_of_dealing(source.families(), source);
        let is_auto = source.final_families.is_some() || order.len() > source.dataset.defaults().max_listed_families;
        let (mut held_out, mut development): (Vec<String>, Vec<String>) = if is_auto {
            let held_out = split_rule::final_families(source);
            order.into_iter().partition(|name| held_out.contains(name))
        } else {
            (order.iter().skip(1).step_by(2).cloned().collect(), order.iter().step_by(2).cloned().collect())
        };
        // Half of three families would give no verdict, and one is enough to develop on.
        if !is_auto && held_out.len() < MIN_FINAL_FAMILIES && development.len() > 1 {
            held_out.extend(development.pop());
        }
        let [query, audit] = split_rule::workspaces(&held_out);
        development.sort();
        held_out.sort();
        Self { development, held_out, query, audit, is_auto }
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
