//! One model's server: sends a prompt, and retries what is worth retrying.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rsilab_record::{Api, Endpoint, KeyPermission, Model};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use crate::keys::KeySource;
use crate::rejection::{Cause, RequestError};
use crate::{Completion, Exchange, Fault, Prompt, anthropic, openai};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for longer is having an outage.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: u64 = 32 << 20;
/// Shorter keys are placeholders for local servers, and blanking them would garble replies.
const SHORTEST_SECRET: usize = 8;
/// No filter minds it, its reply is short, and it names JSON, as a `response_format` may require.
const TEST_PROMPT: &str = "Reply with an empty JSON object.";

pub(crate) struct Route {
    pub model: Model,
    endpoint: Endpoint,
    key: Option<String>,
    /// Where the key comes from, or why there is none.
    key_note: String,
    agent: Agent,
}

impl Route {
    pub fn new(
        model: &Model,
        endpoint: &Endpoint,
        permissions: &[KeyPermission],
        variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let source = KeySource::of(endpoint, permissions);
        let key = source.key(variable);
        let key_note = source.describe(key.is_some());
        Self { model: model.clone(), endpoint: endpoint.clone(), key, key_note, agent: agent(endpoint) }
    }

    pub fn describe(&self) -> String {
        format!("The model {:?} is at {}. {}.", self.model.name, self.endpoint.url, self.key_note)
    }

    pub fn exchange(&self, prompt: &Prompt) -> Exchange {
        let mut outcomes = Vec::new();
        let result = match self.send(prompt, &mut outcomes) {
            Err(rejection @ RequestError { cause: Cause::Prompt | Cause::PromptOrAccount, .. }) => {
                self.find_cause(prompt, rejection, &mut outcomes)
            }
            result => result,
        };
        let result = result.map_err(|RequestError { cause, message }| {
            let located = format!("{}: {message}", self.endpoint.url);
            match cause {
                Cause::Prompt => Fault::Rejected(message),
                Cause::Outage => Fault::Unavailable(format!("{located}, after {} requests", outcomes.len())),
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
        outcomes: &mut Vec<String>,
    ) -> Result<Completion, RequestError> {
        let test = Prompt {
            model: self.model.name.clone(),
            messages: vec![json!({ "role": "user", "content": TEST_PROMPT })],
            parameters: self.model.parameters.clone().into_iter().collect(),
        };
        let first = outcomes.len();
        let tested = self.send(&test, outcomes);
        for outcome in &mut outcomes[first..] {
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
        self.send(prompt, outcomes).map_err(|rejection| blame(rejection, Cause::Prompt))
    }

    /// Adds what became of each request to `outcomes`.
    fn send(&self, prompt: &Prompt, outcomes: &mut Vec<String>) -> Result<Completion, RequestError> {
        let (path, body) = match self.model.api {
            Api::Openai => (openai::PATH, openai::request(prompt)),
            Api::Anthropic => (anthropic::PATH, anthropic::request(prompt)),
        };
        let url = format!("{}/{path}", self.endpoint.url.trim_end_matches('/'));
        let body = body.to_string();
        let mut retries = 0;
        loop {
            let (outcome, result, asked_wait) = match self.post(&url, &body) {
                Ok((status, wait, text)) => (format!("HTTP {status}"), self.read(prompt, status, &text), wait),
                Err(cause) => (cause.to_string(), Err(self.unanswered(&cause)), None),
            };
            outcomes.push(outcome);
            let wait = asked_wait.unwrap_or(FIRST_WAIT.saturating_mul(1 << retries.min(7)));
            let is_outage = matches!(result, Err(RequestError { cause: Cause::Outage, .. }));
            if !is_outage || retries >= self.endpoint.retries || wait > LONGEST_WAIT {
                return result;
            }
            retries += 1;
            std::thread::sleep(wait);
        }
    }

    /// The status, how long the server asks us to wait, and the body without the key.
    fn post(&self, url: &str, body: &str) -> Result<(u16, Option<Duration>, String), ureq::Error> {
        let mut request = self.agent.post(url).content_type("application/json");
        request = match (self.model.api, &self.key) {
            (Api::Openai, Some(key)) => request.header("authorization", format!("Bearer {key}")),
            (Api::Openai, None) => request,
            (Api::Anthropic, key) => request
                .header("anthropic-version", anthropic::VERSION)
                .header("x-api-key", key.as_deref().unwrap_or_default()),
        };
        let mut response = request.send(body)?;
        let wait = response.headers().get("retry-after").and_then(|value| retry_after(value.to_str().ok()?));
        let text = response.body_mut().with_config().limit(MAX_REPLY_BYTES).lossy_utf8(true).read_to_string()?;
        let secret = self.key.as_deref().filter(|key| key.len() >= SHORTEST_SECRET);
        Ok((response.status().as_u16(), wait, secret.map_or_else(|| text.clone(), |key| text.replace(key, "[key]"))))
    }

    fn read(&self, prompt: &Prompt, status: u16, text: &str) -> Result<Completion, RequestError> {
        let body: Value = serde_json::from_str(text).unwrap_or_default();
        let completion = match self.model.api {
            _ if !(200..300).contains(&status) => None,
            Api::Openai => openai::reply(prompt, &body),
            Api::Anthropic => anthropic::reply(prompt, &body),
        };
        completion.ok_or_else(|| RequestError::read(status, &body, text))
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

fn agent(endpoint: &Endpoint) -> Agent {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    // A redirect would carry the key to an address that the user never gave.
    let config = Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0);
    let config = config.timeout_global(Duration::try_from_secs_f64(endpoint.timeout_seconds).ok());
    let uri = endpoint.url.parse::<Uri>().ok();
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    let config = if uri.as_ref().and_then(Uri::host).is_some_and(is_local) { config.proxy(None) } else { config };
    config.build().new_agent()
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until = || {
        Some(
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(value)
                .ok()?
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64(),
        )
    };
    Duration::try_from_secs_f64(value.trim().parse().ok().or_else(until)?.max(0.0)).ok()
}
