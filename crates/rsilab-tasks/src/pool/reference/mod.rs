//! The reference method for pools: Bayesian optimisation, with a prior that it fits on the development families.

mod bayes;
mod fit;

use rsilab_ctx::{Answer, AttemptInput, CaseInput, Choice, Host, RunSettings};
use rsilab_record::{ContentId, History, Outcome};

use self::fit::{FittedModel, SURVEY, fit, survey_case};
use crate::builtin::{ReferenceMethod, unknown_method};

const OPTIMISE: &str = "Bayesian optimisation with a fitted prior, version 1\n";
const FIT: &str = "fit a prior on the development families, version 1\n";

#[derive(Default)]
pub struct BayesianOptimisation {
    /// With the id of the history that it was read from.
    last_model: Option<(ContentId, FittedModel)>,
}

impl ReferenceMethod for BayesianOptimisation {
    fn names(&self) -> (&'static str, &'static str) {
        (OPTIMISE, FIT)
    }

    fn solve(
        &mut self,
        name: &str,
        input: CaseInput<'_>,
        settings: &RunSettings,
        host: &mut dyn Host,
    ) -> Outcome<Choice> {
        match name {
            SURVEY => survey_case(&input, host),
            OPTIMISE => {
                let history = input.history.id();
                let model = match self.last_model.take() {
                    Some((read_from, model)) if read_from == history => model,
                    _ => FittedModel::read(input.history, input.catalogue)?,
                };
                let (_, model) = self.last_model.insert((history, model));
                model.solve(input.offered, settings.task.direction, host)
            }
            other => Err(unknown_method(other)),
        }
    }

    fn improve(
        &mut self,
        input: &AttemptInput,
        history: &History,
        settings: &RunSettings,
        host: &mut dyn Host,
    ) -> Outcome<Answer> {
        if history.length() == 0 { fit(settings, input, host) } else { Ok(Answer::default()) }
    }
}
