//! The whole loop in both languages, with three scripted agents whose keys are public.

use rsilab_record::Seed;
use serde::Serialize;

use super::{Author, Draft, Model, Objection, Outcome, Source, Trained, evaluate, train};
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

const TASKS_A_ROUND: usize = 6;
const PROGRAMS_A_TASK: u32 = 24;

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
    let lab = Lab { node, agents: [agent(1)?, agent(2)?, agent(3)?], budget: Budget::clamped(256) };
    let partitions = lab.tasks(Suite::Partition, seed, Split::Train, 2 * TASKS_A_ROUND)?;
    let traversal_models = lab.two_rounds(Language::Traversal, &partitions, 3)?;

    let held_out = &lab.tasks(Suite::Partition, seed, Split::Test, 1)?[0];
    let proposal = |source: Source| lab.agents[0].propose(node, source.draft(held_out, 0, lab.budget)?);
    let [m1, m2] = traversal_models.each_ref().map(|trained| proposal(source_of(trained)));
    let comparison =
        ComparisonInput::load(node, proposal(Source::Uniform(Language::Traversal))?, m1?, m2?)?.compare()?;

    let open = lab.tasks(Suite::Open, seed, Split::Train, 2 * TASKS_A_ROUND)?;
    let search_policies = lab.two_rounds(Language::Search, &open, PROGRAMS_A_TASK)?;

    let discussed = &partitions[0];
    let partition = Partition::new(crate::node::load(node, id_of(discussed)?)?)?;
    save(node, &Record::of(&partition)?)?;
    let (criticised, revised) = lab.discuss(discussed)?;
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

struct Lab<'a> {
    node: &'a dyn Node,
    agents: [Author; 3],
    budget: Budget,
}

impl Lab<'_> {
    fn tasks(&self, suite: Suite, seed: Seed, split: Split, count: usize) -> Result<Vec<Task>> {
        let tasks = suite.draw(seed, split, count)?;
        tasks.iter().try_for_each(|task| save(self.node, task).map(drop))?;
        Ok(tasks)
    }

    /// M1 learns from programs drawn evenly, and M2 also from M1's own, on new tasks.
    fn two_rounds(&self, language: Language, tasks: &[Task], programs: u32) -> Result<[Trained; 2]> {
        let (first, second) = tasks.split_at(TASKS_A_ROUND);
        self.gather(&Source::Uniform(language), first, programs)?;
        let m1 = train(self.node, language, self.budget, None)?;
        self.gather(&source_of(&m1), second, programs)?;
        let m2 = train(self.node, language, self.budget, Some(m1.model_id))?;
        Ok([m1, m2])
    }

    fn gather(&self, source: &Source, tasks: &[Task], programs: u32) -> Result<()> {
        for task in tasks {
            for (seed, agent) in (0..programs).zip(self.agents.iter().cycle()) {
                evaluate(self.node, agent.propose(self.node, source.draft(task, seed, self.budget)?)?)?;
            }
        }
        Ok(())
    }

    /// One agent proposes a traversal, a second objects, and a third revises it into a descent.
    fn discuss(&self, task: &Task) -> Result<(Outcome, Outcome)> {
        let [proposer, critic, reviser] = &self.agents;
        let draft = || Source::Uniform(Language::Traversal).draft(task, 0, self.budget);
        let criticised = evaluate(self.node, proposer.propose(self.node, draft()?)?)?;
        let objection = Objection {
            proposal_id: criticised.proposal_id,
            concern: "The masks are fixed in advance, so no energy informs the next one.".parse()?,
            suggested_test: "Spend the same budget on descent.".parse()?,
            recommendation: Recommendation::Revise,
            evidence: [criticised.evaluation_id].into(),
        };
        critic.critique(self.node, objection)?;
        let revision = Draft {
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
