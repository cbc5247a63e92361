//! What each route means.

use std::collections::HashMap;
use std::str::FromStr;

use axum::http::{StatusCode, header};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::reply::Reply;
use crate::admission::too_large;
use crate::error::require;
use crate::node::{LogQuery, Stored};
use crate::store::DEFAULT_LIMIT;
use crate::wire::{MAX_OBJECT_BYTES, canonical, parse};
use crate::{Error, Id, Kind, Node, Result, Store};

#[derive(Clone, Copy)]
pub(super) enum PostRoute {
    Objects,
    /// `None` for a name that is none of the four.
    Collection(Option<Kind>),
    AnyKind,
}

impl PostRoute {
    pub fn of(path: &str) -> Option<Self> {
        match segments(path).iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["labs", "v1", "objects"] => Some(Self::Objects),
            ["labs", "v1", "methods", name] if !name.is_empty() => {
                Some(Self::Collection(Kind::COLLECTIONS.iter().find(|known| known.0 == name).map(|known| known.1)))
            }
            ["labs", "v2", "objects"] => Some(Self::AnyKind),
            _ => None,
        }
    }

    pub fn kind(self) -> Option<Kind> {
        if let Self::Collection(kind) = self { kind } else { None }
    }
}

fn segments(path: &str) -> Vec<String> {
    path.split('/').skip(1).map(|segment| percent_decode_str(segment).decode_utf8_lossy().into()).collect()
}

pub(super) fn read(store: &Store, path: &str, query: &str) -> Result<Reply> {
    let query = Query::new(query);
    let find = |id: &str, wanted: fn(Kind) -> bool| -> Result<Option<Stored>> {
        Ok(id.parse().map_or(Ok(None), |id| store.get(id))?.filter(|stored| wanted(stored.kind)))
    };
    let by_id = |stored: Option<Stored>| stored.map_or_else(Reply::not_found, |each| Reply::immutable(each.id, &each));
    Ok(match segments(path).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["labs", "v1", "objects", id] => by_id(find(id, |_| true)?),
        ["labs", "v1", "methods", "objects", id] => by_id(find(id, |kind| kind.collection().is_some())?),
        ["labs", "v1", "rulesets", id] => {
            let unknown = || Error::Invalid("the node holds no such ruleset".into());
            let stored = find(id, |kind| kind == Kind::Ruleset)?.ok_or_else(unknown)?;
            Reply::immutable(stored.id, &json!({ "ruleset_id": stored.id, "ruleset": stored.parse::<Value>()? }))
        }
        ["labs", "v1", "methods", "dataset"] => {
            // The protocol treats a `limit` that is not a number as out of range: 413, not 400.
            let limit = query.get("limit").map_or(0, |limit| limit.unwrap_or(DEFAULT_LIMIT));
            crate::store::check_limit(limit)?;
            Reply::json(StatusCode::OK, &store.dataset_page(query.get("cursor")?, limit)?)
        }
        ["labs", "v1", "methods"] => Reply::json(StatusCode::OK, &discovery()),
        ["labs", "v2", "log"] => {
            let after = query.get("after")?.unwrap_or(0);
            let query =
                LogQuery { after, state: query.get("state")?, task: query.get("task")?, kind: query.get("kind")? };
            Reply::json(StatusCode::OK, &store.log(&query)?)
        }
        ["openapi.json"] => Reply::json(StatusCode::OK, &super::openapi()),
        _ => Reply::not_found(),
    })
}

pub(super) fn write(store: &Store, route: PostRoute, body: &[u8]) -> Result<Reply> {
    let id = store_body(store, route, body)?;
    let reply = Reply::json(StatusCode::CREATED, &json!({ "status": "stored", "id": id }));
    Ok(match route {
        PostRoute::Collection(_) => reply.with(header::LOCATION, &format!("/labs/v1/methods/objects/{id}")),
        PostRoute::Objects | PostRoute::AnyKind => reply,
    })
}

/// Does what `POST path` does with `body`, without the network.
pub fn store_request(store: &Store, path: &str, body: &[u8]) -> Result<Id> {
    let route = PostRoute::of(path).ok_or_else(|| Error::Request(format!("nothing can be posted to {path}")))?;
    if body.len() > MAX_OBJECT_BYTES {
        return Err(too_large(route.kind()));
    }
    store_body(store, route, body)
}

fn store_body(store: &Store, route: PostRoute, body: &[u8]) -> Result<Id> {
    let envelope = parse(body)?;
    let bad_request = |fault: &str| Error::Request(fault.into());
    let value =
        envelope.get("value").ok_or_else(|| bad_request("the body must be an object with the member `value`"))?;
    let declared_kind = || envelope["kind"].as_str().unwrap_or_default().parse::<Kind>();
    let has_other_keys =
        envelope.as_object().is_some_and(|members| members.keys().any(|key| key != "value" && key != "id"));
    let kind = match route {
        PostRoute::AnyKind => declared_kind()?,
        PostRoute::Objects => {
            let plain = declared_kind().ok().filter(|kind| Kind::PLAIN.contains(kind));
            plain.ok_or_else(|| bad_request("`kind` must be ruleset, result, task or record"))?
        }
        PostRoute::Collection(None) => return Err(bad_request("post to proposals, critiques, evaluations or models")),
        PostRoute::Collection(_) if has_other_keys => {
            return Err(bad_request("the body has `value`, perhaps `id`, and nothing else"));
        }
        PostRoute::Collection(Some(kind)) => kind,
    };
    if !envelope["id"].is_null() {
        let text = canonical(value)?;
        crate::admission::check_size(kind, &text)?;
        let id = Id::of(&text);
        require!(envelope["id"] == id.to_string(), "`id` must be null or the id of `value`, which is {id}");
    }
    store.put(kind, value)
}

fn discovery() -> Value {
    json!({
        "protocol": "proofwild-labs-method-discovery/1",
        "authority": false,
        "proposal_url": "/labs/v1/methods/proposals",
        "critique_url": "/labs/v1/methods/critiques",
        "evaluation_url": "/labs/v1/methods/evaluations",
        "model_url": "/labs/v1/methods/models",
        "dataset_url": "/labs/v1/methods/dataset",
        "task_source": "/labs/v1/methods/dataset#tasks",
        "object_url_template": "/labs/v1/methods/objects/{id}",
        "schema_urls": {},
    })
}

struct Query(HashMap<String, String>);

impl Query {
    /// The first of a repeated name counts.
    fn new(text: &str) -> Self {
        let pairs: Vec<(String, String)> = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        Self(pairs.into_iter().rev().collect())
    }

    fn get<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        self.0
            .get(name)
            .map(|text| text.parse().map_err(|error| Error::Invalid(format!("`{name}`: {error}"))))
            .transpose()
    }
}
