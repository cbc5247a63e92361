//! One model's server: sends a prompt, and retries what is worth retrying.

use std::time::Duration;

use rsilab_record::{Access, Endpoint, Model};
use serde_json::json;

use crate::completion::Reply;
use crate::keys::KeySource;
use crate::rejection::{Cause, RequestError};
use crate::slots::Slots;
use crate::transport::{Response, Transport};
use crate::{Completion, Exchange, Fault, Format, Prompt, anthropic, openai, responses};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_OWN_WAIT: Duration = Duration::from_secs(60);
/// A server that asks for longer is having an outage.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// A limit by the minute needs minutes of patience, so it gets this many times the retries of an outage.
const RATE_LIMIT_PATIENCE: u32 = 4;
/// No filter minds it, its reply is short, and it names JSON, as a `response_format` may require.
const TEST_PROMPT: &str = "Reply with an empty JSON object.";

pub(crate) struct Route {
    pub model: Model,
    endpoint: Endpoint,
    /// Where the key comes from, or why there is none.
    key_note: String,
    transport: Transport,
}

/// What became of each request of one call.
struct Attempts<'a> {
    slots: &'a Slots,
    outcomes: Vec<String>,
}

impl Route {
    pub fn new(model: &Model, endpoint: &Endpoint, access: &Access, variable: impl Fn(&str) -> Option<String>) -> Self {
        let source = KeySource::of(endpoint, &access.key_permissions);
        let key = source.key(variable);
        let key_note = source.describe(key.is_some());
        let transport = Transport::new(endpoint, key, access.concurrency as usize);
        Self { model: model.clone(), endpoint: endpoint.clone(), key_note, transport }
    }

    pub fn describe(&self) -> String {
        format!("The model {:?} is at {}. {}.", self.model.name, self.endpoint.url, self.key_note)
    }

    pub fn exchange(&self, prompt: &Prompt, slots: &Slots) -> Exchange {
        let mut attempts = Attempts { slots, outcomes: Vec::new() };
        let result = match self.send(prompt, &mut attempts) {
            Err(rejection @ RequestError { cause: Cause::Prompt | Cause::PromptOrAccount, .. }) => {
                self.find_cause(prompt, rejection, &mut attempts)
            }
            // A server may lack the API that this client speaks.
            Err(RequestError { cause: Cause::Settings, message }) if prompt.format.is_some() => {
                self.find_cause(prompt, RequestError { cause: Cause::Prompt, message }, &mut attempts)
            }
            result => result,
        };
        let outcomes = attempts.outcomes;
        let result = result.map_err(|RequestError { cause, message }| {
            let located = format!("{}: {message}", self.endpoint.url);
            match cause {
                Cause::Prompt => Fault::Rejected(message),
                Cause::Outage | Cause::RateLimit => {
                    Fault::Unavailable(format!("{located}, after {} requests", outcomes.len()))
                }
                Cause::Settings => Fault::Unavailable(format!("{located}. Check the model's name and address")),
                Cause::Account | Cause::PromptOrAccount => Fault::Unavailable(format!(
                    "{located}. Check the account's credit, the key, and the model's name and parameters. {}",
                    self.key_note
                )),
            }
        });
        Exchange { outcomes, result }
    }

    /// A rejection is the prompt's fault only if the server answers another prompt: even "too long" can be said of
    /// every request. Unless its words blame the prompt, a second try rules out an outage that ended in between.
    fn find_cause(
        &self,
        prompt: &Prompt,
        rejection: RequestError,
        attempts: &mut Attempts<'_>,
    ) -> Result<Completion, RequestError> {
        let test = Prompt {
            model: self.model.name.clone(),
            messages: vec![json!({ "role": "user", "content": TEST_PROMPT })],
            parameters: self.model.parameters.clone().into_iter().collect(),
            format: None,
        };
        let first = attempts.outcomes.len();
        let tested = self.send(&test, attempts);
        for outcome in &mut attempts.outcomes[first..] {
            outcome.push_str(" for the test prompt");
        }
        let blame = |rejection: RequestError, cause: Cause| match rejection.cause {
            Cause::Prompt | Cause::PromptOrAccount => RequestError { cause, ..rejection },
            _ => rejection,
        };
        tested.map_err(|rejection| blame(rejection, Cause::Account))?;
        if rejection.cause == Cause::Prompt {
            return Err(rejection);
        }
        self.send(prompt, attempts).map_err(|rejection| blame(rejection, Cause::Prompt))
    }

    fn send(&self, prompt: &Prompt, attempts: &mut Attempts<'_>) -> Result<Completion, RequestError> {
        let format = prompt.format(&self.model);
        let body = prompt.body(&self.model).to_string();
        let (mut failures, mut limited) = (0, 0);
        let mut answered = attempts.slots.answered();
        loop {
            let post = || match self.transport.post(format, &body) {
                Ok(response) => (format!("HTTP {}", response.status), response.wait, read(prompt, format, response)),
                Err(cause) => (cause.to_string(), None, Err(self.unanswered(&cause))),
            };
            let cause_of = |result: &Result<_, RequestError>| result.as_ref().err().map(|error| error.cause);
            let is_push_back = |result: &_| matches!(cause_of(result), Some(Cause::Outage | Cause::RateLimit));
            let (outcome, asked_wait, result) = attempts.slots.hold(post, |(.., result)| is_push_back(result));
            attempts.outcomes.push(outcome);
            // While other calls get through, the limit is one that waiting will meet.
            if std::mem::replace(&mut answered, attempts.slots.answered()) < answered {
                limited = limited.min(RATE_LIMIT_PATIENCE);
            }
            let (retries, most) = match cause_of(&result) {
                Some(Cause::Outage) => (&mut failures, self.endpoint.retries),
                Some(Cause::RateLimit) => (&mut limited, self.endpoint.retries * RATE_LIMIT_PATIENCE),
                _ => return result,
            };
            let wait = asked_wait.unwrap_or(FIRST_WAIT.saturating_mul(1 << (*retries).min(7)).min(LONGEST_OWN_WAIT));
            if *retries >= most || wait > LONGEST_WAIT {
                return result;
            }
            *retries += 1;
            std::thread::sleep(with_jitter(wait));
        }
    }

    fn unanswered(&self, cause: &ureq::Error) -> RequestError {
        let message = match cause {
            ureq::Error::Timeout(_) => format!(
                "no reply within {} seconds (`timeout_seconds` under `model_calls`), though the request may be billed",
                self.endpoint.timeout_seconds
            ),
            other => other.to_string(),
        };
        RequestError { cause: Cause::Outage, message }
    }
}

pub(crate) fn read(prompt: &Prompt, format: Format, response: Response) -> Result<Completion, RequestError> {
    let Response { status, text, body, .. } = response;
    let reply = match format {
        _ if !(200..300).contains(&status) => None,
        Format::Chat => openai::reply(&body),
        Format::Embeddings => openai::embeddings(&body),
        Format::Responses => responses::reply(&body),
        Format::Messages => anthropic::reply(&body),
        Format::CountTokens => body["input_tokens"].is_number().then(Reply::default),
    };
    let completion = reply.ok_or_else(|| RequestError::read(status, &body, &text))?.complete(prompt);
    Ok(Completion { body: prompt.format.map(|_| body), ..completion })
}

/// Up to a quarter longer, so that calls which were refused together do not come back together.
fn with_jitter(wait: Duration) -> Duration {
    wait.mul_f64(1.0 + 0.25 * f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX))
}
