//! A node at a URL. Each object that it sends is checked against its id. Only `pull` also recomputes the object.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use crate::admission::check_size;
use crate::error::require;
use crate::node::{LogPage, LogQuery, Stored};
use crate::store::{Cursor, DatasetPage, MAX_LIMIT};
use crate::wire::{canonical, id_of, parse};
use crate::{Error, Id, Kind, Node, Result};

const MAX_TRIES: u32 = 6;
const MAX_WAIT_SECONDS: u64 = 60;
const MAX_REPLY_BYTES: u64 = 16 << 20;

pub struct Remote {
    url: String,
    token: Option<String>,
    agent: ureq::Agent,
}

#[derive(Default, Deserialize)]
struct ErrorReply {
    error: String,
    #[serde(default)]
    error_description: String,
}

impl Remote {
    /// The token goes with writes only, and redirects are never followed, so it reaches no other host.
    pub fn new(url: &str, token: Option<String>) -> Result<Self> {
        let uri: Uri = url.parse().unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        require!(
            matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['?', '#', '@']),
            "a node's URL looks like http://127.0.0.1:8787, with no user name or query"
        );
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but the other provider takes minutes to build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(provider));
        let mut config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_age(Duration::from_secs(2))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(Duration::from_secs(120)));
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            config = config.proxy(None);
        }
        Ok(Self { url: url.trim_end_matches('/').into(), token, agent: config.build().new_agent() })
    }

    /// Proofwild's own nodes have no log.
    pub fn has_log(&self) -> Result<bool> {
        Ok(self.request::<LogPage>("/labs/v2/log?state=0", None)?.is_some())
    }

    pub fn dataset_page(&self, cursor: Option<Cursor>) -> Result<DatasetPage> {
        let cursor = cursor.map(|cursor| format!("&cursor={cursor}")).unwrap_or_default();
        let page = self.request(&format!("/labs/v1/methods/dataset?limit={MAX_LIMIT}{cursor}"), None)?;
        page.ok_or_else(|| self.connection_error("has no data set; check that the URL is a node's"))
    }

    /// `None` for 404. Waits and tries again while the node says that it is busy.
    fn request<T: DeserializeOwned>(&self, route: &str, body: Option<&[u8]>) -> Result<Option<T>> {
        let url = format!("{}{route}", self.url);
        let unreachable =
            |error: ureq::Error| self.connection_error(&format!("does not answer ({error}); is it running?"));
        for attempt in 1..=MAX_TRIES {
            let mut response = match body {
                None => self.agent.get(&url).call(),
                Some(body) => {
                    let mut request = self.agent.post(&url).content_type("application/json");
                    if let Some(token) = &self.token {
                        request = request.header("authorization", format!("Bearer {token}"));
                    }
                    request.send(body)
                }
            }
            .map_err(unreachable)?;
            let reply = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec().map_err(unreachable)?;
            let ErrorReply { error, error_description } = serde_json::from_slice(&reply).unwrap_or_default();
            match response.status().as_u16() {
                200 | 201 => {
                    let malformed = |error| self.connection_error(&format!("does not answer as a node does: {error}"));
                    return serde_json::from_slice(&reply).map(Some).map_err(malformed);
                }
                404 => return Ok(None),
                400 => return Err(Error::Invalid(format!("{error}: {error_description}"))),
                413 => return Err(Error::Limit(error_description)),
                401 => return Err(self.connection_error("wants its write token; set RSILAB_METHODS_TOKEN")),
                429 | 503 if attempt < MAX_TRIES => {
                    let seconds =
                        response.headers().get("retry-after").and_then(|text| text.to_str().ok()?.parse().ok());
                    std::thread::sleep(Duration::from_secs(seconds.unwrap_or(1).min(MAX_WAIT_SECONDS)));
                }
                429 | 503 => {}
                status => return Err(self.connection_error(&format!("answered {status} {error} {error_description}"))),
            }
        }
        Err(self.connection_error(&format!("was still busy after {MAX_TRIES} tries; try again later")))
    }

    fn require_id(&self, id: Id, stored: &Stored) -> Result<()> {
        let value = parse(stored.value.get().as_bytes())?;
        require!(stored.id == id && id_of(&value)? == id, "{} sent other bytes under the id {id}", self.url);
        Ok(())
    }

    fn connection_error(&self, how: &str) -> Error {
        Error::Connection(format!("{} {how}", self.url))
    }

    /// As [`Node::log`], but ids are left unchecked, for a caller that reports each bad object and goes on.
    pub(crate) fn unchecked_log(&self, query: &LogQuery) -> Result<LogPage> {
        let mut route = format!("/labs/v2/log?after={}", query.after);
        if let Some(state) = query.state {
            route += &format!("&state={state}");
        }
        if let Some(task) = query.task {
            route += &format!("&task={task}");
        }
        if let Some(kind) = query.kind {
            route += &format!("&kind={kind}");
        }
        self.request(&route, None)?
            .ok_or_else(|| self.connection_error("has no log; `rsilab methods pull` it into a folder first"))
    }
}

impl Node for Remote {
    fn get(&self, id: Id) -> Result<Option<Stored>> {
        // Parsed in two steps, so that a kind which only Proofwild knows is an invalid object, not a failed connection.
        let reply: Option<Box<RawValue>> = self.request(&format!("/labs/v1/objects/{id}"), None)?;
        let stored: Option<Stored> = reply.map(|reply| serde_json::from_str(reply.get())).transpose()?;
        if let Some(stored) = &stored {
            self.require_id(id, stored)?;
        }
        Ok(stored)
    }

    fn put(&self, kind: Kind, value: &Value) -> Result<Id> {
        let text = canonical(value)?;
        check_size(kind, &text)?;
        let (route, body) = match kind.collection() {
            Some(name) => (format!("/labs/v1/methods/{name}"), json!({ "value": value })),
            None if Kind::PLAIN.contains(&kind) => ("/labs/v1/objects".into(), json!({ "kind": kind, "value": value })),
            None => ("/labs/v2/objects".into(), json!({ "kind": kind, "value": value })),
        };
        let reply: Option<Value> = self.request(&route, Some(&serde_json::to_vec(&body)?))?;
        let id = Id::of(&text);
        match reply {
            Some(reply) if reply["id"] == id.to_string() => Ok(id),
            Some(_) => Err(self.connection_error(&format!("did not confirm the id {id}"))),
            None => Err(self.connection_error(&format!("has no route for a {kind}"))),
        }
    }

    fn log(&self, query: &LogQuery) -> Result<LogPage> {
        let page = self.unchecked_log(query)?;
        for entry in &page.entries {
            self.require_id(entry.object.id, &entry.object)?;
        }
        Ok(page)
    }
}
