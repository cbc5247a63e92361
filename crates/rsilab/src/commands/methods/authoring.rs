//! Proposing, evaluating, criticising and revising.

use anyhow::{Context as _, Result};
use clap::Args;
use rsilab_methods::Id;
use rsilab_methods::critique::Recommendation;
use rsilab_methods::node::load;
use rsilab_methods::proposal::{Budget, Program, SignedProposal};
use rsilab_methods::research::{CritiqueDraft, Outcome, ProposalDraft, evaluate};
use rsilab_methods::search::SearchProgram;
use rsilab_methods::wire::{Int, Text, from_exact_json, parse};
use serde_json::json;

use super::{Context, VerbOutput, one_of};

const PROGRAM_HELP: &str = r#"`descent`, or JSON in one of two languages.
A search: {"seed": 0, "stages": [{"share": 1, "start": "random", "neighbourhood": "single", "order": "cyclic", "acceptance": "improving", "tabu": 0, "restart": "kick"}]}, with 1 to 4 stages; share 1-15; start best|origin|random|sampled; neighbourhood single|adjacent|pair; order cyclic|shuffled|promising; acceptance improving|threshold|best_of_four|steepest|always; tabu 0-32; restart never|random|kick.
A traversal, for partition tasks: {"traversal": "gray", "start_mask": 0, "stride": 1}, with traversal identity|gray|bit_reverse and an odd stride"#;

fn program(text: &str) -> Result<Program> {
    if text == "descent" {
        return Ok(Program::Search(SearchProgram::descent(0)));
    }
    Ok(from_exact_json(
        &parse(text.as_bytes()).map_err(|error| anyhow::anyhow!("{error}; give `descent` or JSON, as in --help"))?,
    )?)
}

#[derive(Args)]
pub struct Propose {
    /// The task to work on
    #[arg(long, value_name = "ID")]
    task: Id,
    #[arg(long, value_parser = program, help = PROGRAM_HELP)]
    program: Program,
    /// What the experiment asks
    #[arg(long, value_name = "TEXT")]
    question: Text<8, 1000>,
    /// What you expect, and why
    #[arg(long, value_name = "TEXT")]
    hypothesis: Text<8, 2000>,
    /// The method in words
    #[arg(long, value_name = "TEXT")]
    summary: Text<8, 2000>,
    /// The prediction: the best energy will be this or lower
    #[arg(long, value_name = "ENERGY")]
    expect: u64,
    /// How many energies the program may ask for, 64 to 4096
    #[arg(long, default_value = "256", value_name = "N")]
    budget: Budget,
    /// How unsure the prediction is, in parts per million
    #[arg(long, default_value = "500000", value_name = "N")]
    uncertainty_ppm: Int<0, 1_000_000>,
}

impl Propose {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let draft = ProposalDraft {
            task_id: self.task,
            parents: Vec::new(),
            question: self.question,
            hypothesis: self.hypothesis,
            summary: self.summary,
            expected_max_energy: self.expect.into(),
            program: self.program,
            budget: self.budget,
            uncertainty_ppm: self.uncertainty_ppm,
            source_model_id: None,
        };
        stored(context.author()?.propose(&*context.node()?, draft)?)
    }
}

#[derive(Args)]
pub struct Revise {
    /// A proposal to revise; up to 8, all on one task
    #[arg(long, required = true, value_name = "ID")]
    parent: Vec<Id>,
    /// What you now expect, and why
    #[arg(long, value_name = "TEXT")]
    hypothesis: Text<8, 2000>,
    #[arg(long, value_parser = program, help = PROGRAM_HELP, requires = "summary")]
    program: Option<Program>,
    /// What the experiment asks
    #[arg(long, value_name = "TEXT")]
    question: Option<Text<8, 1000>>,
    /// The method in words; needed with a new program
    #[arg(long, value_name = "TEXT")]
    summary: Option<Text<8, 2000>>,
    /// The prediction: the best energy will be this or lower
    #[arg(long, value_name = "ENERGY")]
    expect: Option<u64>,
    /// How many energies the program may ask for, 64 to 4096
    #[arg(long, value_name = "N")]
    budget: Option<Budget>,
    /// How unsure the prediction is, in parts per million
    #[arg(long, value_name = "N")]
    uncertainty_ppm: Option<Int<0, 1_000_000>>,
}

impl Revise {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let node = context.node()?;
        let first = load::<SignedProposal>(&*node, *self.parent.first().context("name a parent")?)?.proposal;
        let draft = ProposalDraft {
            task_id: first.task_id,
            parents: self.parent,
            question: self.question.unwrap_or(first.question),
            hypothesis: self.hypothesis,
            summary: self.summary.unwrap_or(first.method_summary),
            expected_max_energy: self.expect.map_or(first.prediction.expected_max_energy, Into::into),
            source_model_id: first.source_model_id.filter(|_| self.program.is_none()),
            program: self.program.unwrap_or(first.program),
            budget: self.budget.unwrap_or(first.budget),
            uncertainty_ppm: self.uncertainty_ppm.unwrap_or(first.uncertainty_ppm),
        };
        stored(context.author()?.propose(&*node, draft)?)
    }
}

#[derive(Args)]
pub struct CritiqueCommand {
    /// The proposal in question
    #[arg(long, value_name = "ID")]
    proposal: Id,
    /// What may be wrong with it
    #[arg(long, value_name = "TEXT")]
    concern: Text<8, 2000>,
    /// An experiment that would tell
    #[arg(long, value_name = "TEXT")]
    test: Text<8, 2000>,
    /// What should become of it
    #[arg(long, value_parser = one_of::<Recommendation>(&["replicate", "revise", "reject"]))]
    recommend: Recommendation,
    /// A stored object that bears on it; up to 16
    #[arg(long, value_name = "ID")]
    evidence: Vec<Id>,
}

impl CritiqueCommand {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let draft = CritiqueDraft {
            proposal_id: self.proposal,
            concern: self.concern,
            suggested_test: self.test,
            recommendation: self.recommend,
            evidence: self.evidence.into_iter().collect(),
        };
        stored(context.author()?.critique(&*context.node()?, draft)?)
    }
}

#[derive(Args)]
pub struct Evaluate {
    /// The proposal to run
    #[arg(long, value_name = "ID")]
    proposal: Id,
}

impl Evaluate {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let outcome = evaluate(&*context.node()?, self.proposal)?;
        VerbOutput::new(format!("{}\n{}", outcome.evaluation_id, describe(&outcome)), &outcome)
    }
}

pub fn describe(outcome: &Outcome) -> String {
    let verdict = if outcome.prediction_met { "met" } else { "missed" };
    format!("energy {} at budget {}, prediction {verdict}", outcome.energy, *outcome.budget)
}

fn stored(id: Id) -> Result<VerbOutput> {
    VerbOutput::new(id.to_string(), &json!({ "id": id }))
}
