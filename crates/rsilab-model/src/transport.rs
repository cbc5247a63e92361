//! One request over HTTP, with the key in the header that the server wants.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rsilab_record::Endpoint;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::{Format, anthropic};

const MAX_REPLY_BYTES: u64 = 32 << 20;
/// Shorter keys are placeholders for local servers, and blanking them would garble replies.
const SHORTEST_SECRET: usize = 8;

pub struct Transport {
    base: String,
    /// Azure's `api-version=…`.
    query: Option<String>,
    key: Option<String>,
    agent: Agent,
}

pub struct Response {
    pub status: u16,
    /// Without the key.
    pub text: String,
    /// `text` parsed, or null.
    pub body: Value,
    /// How long the server asks us to wait.
    pub wait: Option<Duration>,
}

impl Transport {
    pub fn new(endpoint: &Endpoint, key: Option<String>, connections: usize) -> Self {
        let (base, query) = endpoint.url.split_once('?').map_or((&*endpoint.url, None), |(base, it)| (base, Some(it)));
        let (base, query) = (base.trim_end_matches('/').to_owned(), query.map(str::to_owned));
        Self { base, query, key, agent: agent(endpoint, connections) }
    }

    pub fn post(&self, format: Format, body: &str) -> Result<Response, ureq::Error> {
        let query = self.query.as_ref().map_or(String::new(), |query| format!("?{query}"));
        let mut request = self.agent.post(format!("{}/{}{query}", self.base, format.path()));
        if format.is_anthropic() {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        request = match &self.key {
            None => request,
            Some(key) if format.is_anthropic() => request.header("x-api-key", key),
            Some(key) if self.query.is_some() => request.header("api-key", key),
            Some(key) => request.header("authorization", format!("Bearer {key}")),
        };
        let mut response = request.content_type("application/json").send(body)?;
        let mut text = response.body_mut().with_config().limit(MAX_REPLY_BYTES).lossy_utf8(true).read_to_string()?;
        if let Some(key) = self.key.as_deref().filter(|key| key.len() >= SHORTEST_SECRET) {
            text = text.replace(key, "[key]");
        }
        let body = serde_json::from_str(&text).unwrap_or_default();
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let wait = (header("retry-after-ms").and_then(retry_after).map(|wait| wait / 1000))
            .or_else(|| retry_after(header("retry-after")?))
            .or_else(|| retry_delay(&body));
        Ok(Response { status: response.status().as_u16(), text, body, wait })
    }
}

fn agent(endpoint: &Endpoint, connections: usize) -> Agent {
    let uri = endpoint.url.parse::<Uri>().ok();
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let mut tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    if uri.as_ref().and_then(Uri::scheme_str) == Some("https") {
        tls = tls.root_certs(trusted_certificates());
    }
    // A redirect would carry the key to an address that the user never gave.
    let config = Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0);
    let config = config.max_idle_connections(connections).max_idle_connections_per_host(connections);
    let config = config.timeout_global(Duration::try_from_secs_f64(endpoint.timeout_seconds).ok());
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    let config = if uri.as_ref().and_then(Uri::host).is_some_and(is_local) { config.proxy(None) } else { config };
    config.build().new_agent()
}

/// Those of `SSL_CERT_FILE` or of the system, which include a company's own. A bare container has none.
fn trusted_certificates() -> RootCerts {
    let found = rustls_native_certs::load_native_certs().certs;
    if found.is_empty() {
        return RootCerts::WebPki;
    }
    RootCerts::from(found.iter().map(|certificate| Certificate::from_der(certificate).to_owned()))
}

/// Gemini gives the wait in the body, as in `"retryDelay": "7s"`.
fn retry_delay(body: &Value) -> Option<Duration> {
    let details = body.get(0).unwrap_or(body)["error"]["details"].as_array()?;
    retry_after(details.iter().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'))?)
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until = || {
        let date = httpdate::parse_http_date(value.trim()).ok()?;
        Some(date.duration_since(std::time::SystemTime::now()).unwrap_or_default().as_secs_f64())
    };
    Duration::try_from_secs_f64(value.trim().parse().ok().or_else(until)?.max(0.0)).ok()
}
