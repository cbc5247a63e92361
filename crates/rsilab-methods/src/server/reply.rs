//! Replies, with the protocol's headers and statuses.

use std::time::Duration;

use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use crate::{Error, Id};

/// A message may quote the request, and a reply should not grow with it.
const MAX_DESCRIPTION_CHARS: usize = 600;

pub(super) struct Reply(Response);

impl Reply {
    pub fn json(status: StatusCode, body: &impl Serialize) -> Self {
        let Ok(body) = serde_json::to_vec(body) else { return Self(StatusCode::INTERNAL_SERVER_ERROR.into_response()) };
        Self((status, body).into_response())
            .with(header::CONTENT_TYPE, "application/json; charset=utf-8")
            .with(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")
            .with(header::CACHE_CONTROL, "no-store")
    }

    pub fn immutable(id: Id, body: &impl Serialize) -> Self {
        Self::json(StatusCode::OK, body)
            .with(header::ETAG, &format!("\"{id}\""))
            .with(header::CACHE_CONTROL, "public, max-age=31536000, immutable")
    }

    pub fn preflight() -> Self {
        Self(StatusCode::NO_CONTENT.into_response())
            .with(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")
            .with(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, OPTIONS")
            .with(header::ACCESS_CONTROL_ALLOW_HEADERS, "content-type")
    }

    pub fn not_found() -> Self {
        Self::json(StatusCode::NOT_FOUND, &json!({ "error": "not_found" }))
    }

    pub fn refusal(status: StatusCode, error: &str, description: &str) -> Self {
        let description: String = description.chars().take(MAX_DESCRIPTION_CHARS).collect();
        Self::json(status, &json!({ "error": error, "error_description": description }))
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        self.with(header::RETRY_AFTER, &(wait.as_secs() + 1).to_string())
    }

    pub fn with(mut self, name: HeaderName, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.0.headers_mut().insert(name, value);
        }
        self
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        let (status, name) = match error {
            Error::Request(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Error::Invalid(_) | Error::Missing { .. } => (StatusCode::BAD_REQUEST, "invalid_labs_object"),
            Error::Limit(_) => (StatusCode::PAYLOAD_TOO_LARGE, "invalid_labs_object"),
            Error::Database(_) | Error::File { .. } | Error::Connection(_) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "internal_error")
            }
        };
        // SQLite's code says what the operator needs, such as a full disk, and names no path.
        let code = if let Error::Database(cause) = &error { cause.sqlite_error_code() } else { None };
        Self::refusal(status, name, &code.map_or_else(|| error.to_string(), |code| format!("{error}: {code:?}")))
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        self.0
    }
}
