//! From a request to a worker thread: tokens, sizes, deadlines, quotas and the queue.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::routing::get;
use axum::{Extension, Router};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::Semaphore;

use super::api::{self, PostRoute};
use super::connection::READ_DEADLINE;
use super::limits::Limits;
use super::reply::Reply;
use crate::admission::too_large;
use crate::wire::MAX_OBJECT_BYTES;
use crate::{Error, Result, Store};

pub(super) struct Shared {
    pub store: Store,
    pub limits: Limits,
}

/// One catch-all route. `api` matches paths itself, since the protocol percent-decodes them first and axum does not.
pub(super) fn router(shared: Arc<Shared>) -> Router {
    let not_found = || async { Reply::not_found() };
    let methods = get(read).post(write).options(|| async { Reply::preflight() }).fallback(not_found);
    Router::new().route("/{*path}", methods).fallback(not_found).with_state(shared)
}

async fn read(State(shared): State<Arc<Shared>>, uri: Uri) -> Reply {
    let readers = shared.limits.readers.clone();
    on_worker(readers, move || api::read(&shared.store, uri.path(), uri.query().unwrap_or_default())).await
}

async fn write(
    State(shared): State<Arc<Shared>>,
    Extension(client): Extension<IpAddr>,
    request: Request,
) -> Result<Reply, Reply> {
    let route = PostRoute::of(request.uri().path()).ok_or_else(Reply::not_found)?;
    if !shared.limits.authorises(request.headers().get(header::AUTHORIZATION).and_then(|text| text.to_str().ok())) {
        let refusal = Reply::refusal(StatusCode::UNAUTHORIZED, "unauthorized", "send `Authorization: Bearer TOKEN`");
        return Err(refusal.with(header::WWW_AUTHENTICATE, "Bearer"));
    }
    // The body comes first, so that a slow client holds no place in the queue.
    let body = read_body(request, route).await?;
    let place = shared.limits.join_queue().ok_or_else(|| {
        Reply::refusal(StatusCode::SERVICE_UNAVAILABLE, "busy", "the queue of writes is full")
            .retry_after(Duration::ZERO)
    })?;
    shared.limits.charge_write(client, Instant::now()).map_err(|wait| {
        Reply::refusal(StatusCode::TOO_MANY_REQUESTS, "quota_exceeded", "this address has spent its quota")
            .retry_after(wait)
    })?;
    let writers = shared.limits.writers.clone();
    let work = move || {
        let started = Instant::now();
        let reply = api::write(&shared.store, route, &body);
        shared.limits.charge_work(client, Instant::now(), started.elapsed());
        drop(place);
        reply
    };
    Ok(on_worker(writers, work).await)
}

async fn read_body(request: Request, route: PostRoute) -> Result<Bytes> {
    if request.body().size_hint().lower() > MAX_OBJECT_BYTES as u64 {
        return Err(too_large(route.kind()));
    }
    match tokio::time::timeout(READ_DEADLINE, Limited::new(request.into_body(), MAX_OBJECT_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large(route.kind())),
        Ok(Err(error)) => Err(Error::Invalid(format!("the body is broken: {error}"))),
        Err(_) => Err(Error::Invalid(format!("the body did not arrive within {} s", READ_DEADLINE.as_secs()))),
    }
}

/// The task holds the permit, so it stays taken until the work ends, even if the client disconnects.
async fn on_worker(workers: Arc<Semaphore>, work: impl FnOnce() -> Result<Reply> + Send + 'static) -> Reply {
    let permit = workers.acquire_owned().await;
    let done = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work().unwrap_or_else(Reply::from)
    });
    done.await.unwrap_or_else(|_| Error::Connection("the node failed on this request".into()).into())
}
