//! Sends a prompt, and retries what is worth retrying.

use std::net::IpAddr;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rsilab_record::{Api, Endpoint, Model};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use crate::{Completion, Prompt, anthropic, openai};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for longer is having an outage.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: u64 = 32 << 20;
/// Shorter keys are placeholders for local servers, and blanking them would garble replies.
const SHORTEST_SECRET: usize = 8;

pub struct Gateway {
    routes: Vec<Route>,
    free_slots: Mutex<u32>,
    slot_freed: Condvar,
}

struct Route {
    model: String,
    api: Api,
    endpoint: Endpoint,
    key: Option<String>,
    agent: Agent,
}

pub struct Exchange {
    /// What became of each request that was sent.
    pub outcomes: Vec<String>,
    pub result: Result<Completion, Fault>,
}

/// Each holds the server's own words.
pub enum Fault {
    /// The server will not take this prompt, and may take another.
    Rejected(String),
    /// A wrong key, address or model.
    Misconfigured(String),
    /// It failed through every retry.
    Unavailable(String),
}

impl Gateway {
    /// `variable` reads the environment.
    pub fn new(
        models: &[Model],
        endpoints: &[Endpoint],
        concurrency: u32,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let route = |(model, endpoint): (&Model, &Endpoint)| Route {
            model: model.name.clone(),
            api: model.api,
            key: variable(&endpoint.key_variable).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()),
            agent: agent(endpoint),
            endpoint: endpoint.clone(),
        };
        Self {
            routes: models.iter().zip(endpoints).map(route).collect(),
            free_slots: Mutex::new(concurrency.max(1)),
            slot_freed: Condvar::new(),
        }
    }

    pub fn complete(&self, prompt: &Prompt) -> Exchange {
        let Some(route) = self.routes.iter().find(|route| route.model == prompt.model) else {
            let fault = Fault::Misconfigured(format!("no address is known for {}: give --model-url", prompt.model));
            return Exchange { outcomes: Vec::new(), result: Err(fault) };
        };
        let slots = || self.free_slots.lock().unwrap_or_else(PoisonError::into_inner);
        *self.slot_freed.wait_while(slots(), |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        let exchange = route.exchange(prompt);
        *slots() += 1;
        self.slot_freed.notify_one();
        exchange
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
    if uri.as_ref().and_then(Uri::host).is_some_and(is_local) { config.proxy(None) } else { config }.build().new_agent()
}

impl Route {
    fn exchange(&self, prompt: &Prompt) -> Exchange {
        let (path, body) = match self.api {
            Api::Openai => (openai::PATH, openai::request(prompt)),
            Api::Anthropic => (anthropic::PATH, anthropic::request(prompt)),
        };
        let (url, body) = (format!("{}/{path}", self.endpoint.url.trim_end_matches('/')), body.to_string());
        let mut outcomes = Vec::new();
        loop {
            let backoff = FIRST_WAIT.saturating_mul(1 << outcomes.len().min(7));
            let (outcome, result, wait) = match self.post(&url, &body) {
                Ok((status, wait, text)) => {
                    (format!("HTTP {status}"), self.read(prompt, status, &text, &url), wait.unwrap_or(backoff))
                }
                Err(cause) => (cause.to_string(), Err(Fault::Unavailable(format!("{url}: {cause}"))), backoff),
            };
            outcomes.push(outcome);
            if !matches!(result, Err(Fault::Unavailable(_)))
                || outcomes.len() > self.endpoint.retries as usize
                || wait > LONGEST_WAIT
            {
                return Exchange { outcomes, result };
            }
            std::thread::sleep(wait);
        }
    }

    /// The status, how long the server asks us to wait, and the body without the key.
    fn post(&self, url: &str, body: &str) -> Result<(u16, Option<Duration>, String), ureq::Error> {
        let mut request = self.agent.post(url).content_type("application/json");
        request = match (self.api, &self.key) {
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

    fn read(&self, prompt: &Prompt, status: u16, text: &str, url: &str) -> Result<Completion, Fault> {
        let body: Value = serde_json::from_str(text).unwrap_or_default();
        let completion = match self.api {
            Api::Openai => openai::reply(prompt, &body),
            Api::Anthropic => anthropic::reply(prompt, &body),
        };
        let said = [&body["error"]["message"], &body["error"], &body["message"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or(text);
        let words = format!("HTTP {status}: {}", said.chars().take(400).collect::<String>());
        match (status, completion) {
            (200..300, Some(completion)) => Ok(completion),
            (400 | 413 | 422, _) => Err(Fault::Rejected(words)),
            (401 | 403, _) => Err(Fault::Misconfigured(format!(
                "{url}: {words} (the key comes from ${})",
                self.endpoint.key_variable
            ))),
            (200..300 | 408 | 409 | 429 | 500.., _) => Err(Fault::Unavailable(format!("{url}: {words}"))),
            _ => Err(Fault::Misconfigured(format!("{url}: {words}"))),
        }
    }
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
