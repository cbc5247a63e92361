//! The whole loop in both languages, with three scripted agents whose keys are public.

use rsilab_record::Seed;
use serde::Serialize;

use super::{Author, CritiqueDraft, Model, Outcome, ProposalDraft, Source, Trained, evaluate, train};
use crate::critique::Recommendation;
use crate::identity::Identity;
use crate::node::save;
use crate::partition::{Partition, Record};
use crate::proposal::{Budget, HumanContribution, Language, Program};
use crate::search::SearchProgram;
use crate::task::{Split, Suite, Task};
use crate::traversal::{Comparison, ComparisonInput};
use crate::wire::id_of;
use crate::{Id, Node, Result};

const TASKS_PER_ROUND: usize = 6;
const PROGRAMS_PER_TASK: u32 = 24;

#[derive(Debug, Serialize)]
pub struct Demo {
    /// Has a record, a critique and a revision.
    pub discussed_task_id: Id,
    pub minimum: u64,
    pub criticised: Outcome,
    pub revised: Outcome,
    pub traversal_models: [Trained; 2],
    pub comparison: Comparison,
    pub search_policies: [Trained; 2],
}

pub fn demo(node: &dyn Node, seed: u64) -> Result<Demo> {
    let seed = Seed::new(seed).named("demo");
    let agent = |number: u8| {
        Author::new(Identity::from_secret(&[number; 32]), "scripted demo agent".parse()?, HumanContribution::None)
    };
    let researchers = Researchers { node, agents: [agent(1)?, agent(2)?, agent(3)?], budget: Budget::clamped(256) };
    let partitions = researchers.tasks(Suite::Partition, seed, Split::Train, 2 * TASKS_PER_ROUND)?;
    let traversal_models = researchers.two_rounds(Language::Traversal, &partitions, 3)?;

    let held_out = &researchers.tasks(Suite::Partition, seed, Split::Test, 1)?[0];
    let proposal = |source: Source| researchers.agents[0].propose(node, source.draft(held_out, 0, researchers.budget)?);
    let [m1, m2] = traversal_models.each_ref().map(|trained| proposal(source_of(trained)));
    let comparison =
        ComparisonInput::load(node, proposal(Source::Uniform(Language::Traversal))?, m1?, m2?)?.compare()?;

    let open = researchers.tasks(Suite::Open, seed, Split::Train, 2 * TASKS_PER_ROUND)?;
    let search_policies = researchers.two_rounds(Language::Search, &open, PROGRAMS_PER_TASK)?;

    let discussed = &partitions[0];
    let partition = Partition::new(crate::node::load(node, id_of(discussed)?)?)?;
    save(node, &Record::of(&partition)?)?;
    let (criticised, revised) = researchers.critique_and_revise(discussed)?;
    Ok(Demo {
        discussed_task_id: partition.id,
        minimum: partition.minimum(),
        criticised,
        revised,
        traversal_models,
        comparison,
        search_policies,
    })
}

struct Researchers<'a> {
    node: &'a dyn Node,
    agents: [Author; 3],
    budget: Budget,
}

impl Researchers<'_> {
    fn tasks(&self, suite: Suite, seed: Seed, split: Split, count: usize) -> Result<Vec<Task>> {
        let tasks = suite.draw(seed, split, count)?;
        for task in &tasks {
            save(self.node, task)?;
        }
        Ok(tasks)
    }

    /// M1 learns from programs drawn evenly, and M2 also from M1's own, on new tasks.
    fn two_rounds(&self, language: Language, tasks: &[Task], programs: u32) -> Result<[Trained; 2]> {
        let (first, second) = tasks.split_at(TASKS_PER_ROUND);
        self.sample_and_evaluate(&Source::Uniform(language), first, programs)?;
        let m1 = train(self.node, language, self.budget, None)?;
        self.sample_and_evaluate(&source_of(&m1), second, programs)?;
        let m2 = train(self.node, language, self.budget, Some(m1.model_id))?;
        Ok([m1, m2])
    }

    fn sample_and_evaluate(&self, source: &Source, tasks: &[Task], programs: u32) -> Result<()> {
        for task in tasks {
            for (seed, agent) in (0..programs).zip(self.agents.iter().cycle()) {
                evaluate(self.node, agent.propose(self.node, source.draft(task, seed, self.budget)?)?)?;
            }
        }
        Ok(())
    }

    /// One agent proposes a traversal, a second objects, and a third revises it into a descent.
    fn critique_and_revise(&self, task: &Task) -> Result<(Outcome, Outcome)> {
        let [proposer, critic, reviser] = &self.agents;
        let draft = || Source::Uniform(Language::Traversal).draft(task, 0, self.budget);
        let criticised = evaluate(self.node, proposer.propose(self.node, draft()?)?)?;
        let critique = CritiqueDraft {
            proposal_id: criticised.proposal_id,
            concern: "The masks are fixed in advance, so no energy informs the next one.".parse()?,
            suggested_test: "Spend the same budget on descent.".parse()?,
            recommendation: Recommendation::Revise,
            evidence: [criticised.evaluation_id].into(),
        };
        critic.critique(self.node, critique)?;
        let revision = ProposalDraft {
            parents: vec![criticised.proposal_id],
            question: "Does using the energies seen so far pay?".parse()?,
            hypothesis: "Descent ends below the traversal at the same budget.".parse()?,
            summary: "First-improvement descent with random restarts.".parse()?,
            expected_max_energy: criticised.energy.saturating_sub(1).into(),
            program: Program::Search(SearchProgram::descent(0)),
            ..draft()?
        };
        Ok((criticised, evaluate(self.node, reviser.propose(self.node, revision)?)?))
    }
}

fn source_of(trained: &Trained) -> Source {
    Source::Model(trained.model_id, Model::clone(&trained.model))
}
