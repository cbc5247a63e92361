//! A call to a model as a run makes it, and the prompt that it comes to.

use rsilab_ctx::ModelRequest;
use rsilab_model::{Prompt, blank_reasoning};
use rsilab_record::{ContentId, Model, Models, canonical_id};

use crate::error::Error;
use crate::normalise::normalised_prompt;

pub struct ModelCall {
    pub question: Question,
    /// It came on the run's own line, so its place among the run's other calls is the same each time.
    pub is_ordered: bool,
    pub is_from_judge: bool,
    pub is_retry: bool,
}

pub enum Question {
    Ctx(ModelRequest),
    /// A client's own request.
    Passed(Prompt),
    /// One that is not passed on, and why.
    Refused(String),
}

impl Question {
    pub const NO_MODEL: &str = "this study has no language model: give --model and --model-url";

    /// Of the request as a record holds it, so that replay comes to the same.
    pub fn digest(&self) -> Result<ContentId, Error> {
        Ok(match self {
            Self::Ctx(request) => {
                let mut request = request.clone();
                blank_reasoning(&mut request.messages);
                canonical_id(&("model", request))?
            }
            Self::Passed(prompt) => canonical_id(&("passed", prompt.without_reasoning()))?,
            Self::Refused(cause) => canonical_id(&("refused", cause))?,
        })
    }

    /// For a probe: equal for requests that differ only in form.
    pub fn normalised_digest(&self) -> Result<ContentId, Error> {
        match self {
            Self::Ctx(request) => {
                let mut messages = request.messages.clone();
                blank_reasoning(&mut messages);
                Ok(canonical_id(&(&request.model, &request.parameters, normalised_prompt(&messages)))?)
            }
            Self::Passed(prompt) => {
                Ok(canonical_id(&normalised_prompt(&serde_json::to_value(prompt.without_reasoning())?))?)
            }
            Self::Refused(_) => self.digest(),
        }
    }
}

/// `draw`, from 0 up to 1, picks the model by weight if the call names none.
pub(super) fn prompt_of(request: ModelRequest, models: Option<&Models>, draw: f64) -> Result<Prompt, String> {
    let models = &models.ok_or(Question::NO_MODEL)?.choices;
    let model = match &request.model {
        Some(name) => models.iter().find(|model| model.name == *name),
        None => by_weight(models, draw),
    };
    let model = model.ok_or("there is no such model: see ctx.task[\"models\"]")?;
    Prompt::new(model, request.messages, request.parameters)
}

fn by_weight(models: &[Model], draw: f64) -> Option<&Model> {
    let mut left = draw * models.iter().map(|model| model.weight).sum::<f64>();
    for model in models {
        left -= model.weight;
        if left < 0.0 {
            return Some(model);
        }
    }
    models.last()
}
