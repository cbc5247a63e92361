//! What a run's `claim_scope` claims.

use rsilab_input::document::Node;

use super::statements::{self, Statement, has, has_pair};

const WITHDRAWN: &str = "untested unclaimed unsupported inconclusive pending planned future excluded outside";
const TENTATIVE: &str = "descriptive* exploratory";
const TRANSFER: &str = "transfer* generali* unseen";
const OTHER_CLAIMS: &str = "mechanism* recurs* ability overall revision progress";

#[derive(Default)]
pub struct Claims {
    /// The words of every claim.
    pub words: Vec<String>,
    /// The words of those that are not marked as descriptive or exploratory.
    firm: Vec<String>,
    /// The run's standing is exploratory, which owns up to what people have seen.
    is_exploratory: bool,
}

impl Claims {
    pub fn read(run: &Node) -> Self {
        let mut claims = run.get("claim_scope").map(statements::read).unwrap_or_default();
        claims.retain(|claim| {
            !claim.is_denied() && !has(&claim.words, WITHDRAWN) && !has_pair(&claim.words, "out", "of")
        });
        let is_tentative = |claim: &&Statement| has(&claim.words, TENTATIVE);
        let marks_all = claims.iter().filter(is_tentative).any(|claim| !names_claim(&claim.words));
        let firm = claims.iter().filter(|claim| !marks_all && !is_tentative(claim));
        let standing = run.get("exposure_ledger_and_missing_records.standing").and_then(Node::text);
        Self {
            words: claims.iter().flat_map(|claim| claim.words.clone()).collect(),
            firm: firm.flat_map(|claim| claim.words.clone()).collect(),
            is_exploratory: standing == Some("exploratory"),
        }
    }

    pub fn has_any(&self) -> bool {
        names_claim(&self.firm)
    }

    pub fn has_overall_effect(&self) -> bool {
        has(&self.firm, "overall") || has_pair(&self.firm, "recurs*", "effect benefit gain pays helps")
    }

    /// The contract's claims that compare scores on the final families.
    pub fn has_comparison(&self) -> bool {
        self.has_overall_effect() || has(&self.firm, TRANSFER) || has(&self.firm, "ability")
    }

    pub fn needs_unseen_problems(&self) -> bool {
        !self.is_exploratory && (self.has_comparison() || has(&self.firm, "progress"))
    }
}

fn names_claim(words: &[String]) -> bool {
    has(words, TRANSFER) || has(words, OTHER_CLAIMS)
}
