//! The node over HTTP.
//!
//! Invariant: 201 is sent only after the object is on the disk, and no write, however costly, holds up a read.

mod api;
mod connection;
mod limits;
mod openapi;
mod reply;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;

pub use api::store_request;
pub use openapi::openapi;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::error::require;
use crate::{Error, Result, Store};

const MIN_TOKEN_LENGTH: usize = 16;

pub struct Settings {
    pub address: SocketAddr,
    /// With a token, writes need `Authorization: Bearer`. Any address but loopback needs one.
    pub token: Option<String>,
    /// What one client may spend in a minute: a write costs 1, and 1 more for each millisecond of checking.
    pub quota: u32,
    /// How many writes may be waiting or running.
    pub queue: usize,
}

impl Settings {
    /// A minute of checking: enough to keep one worker thread busy.
    pub const DEFAULT_QUOTA: u32 = 60_000;
    pub const DEFAULT_QUEUE: usize = 128;

    pub fn new(address: SocketAddr) -> Self {
        Self { address, token: None, quota: Self::DEFAULT_QUOTA, queue: Self::DEFAULT_QUEUE }
    }

    pub fn check(&self) -> Result<()> {
        let address = self.address;
        require!(
            self.token.is_some() || address.ip().to_canonical().is_loopback(),
            "{address} is open to other machines, so writes need a token; set RSILAB_METHODS_TOKEN, or listen on 127.0.0.1"
        );
        let is_valid_token =
            |token: &String| token.len() >= MIN_TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic());
        require!(
            self.token.iter().all(is_valid_token),
            "a write token has at least {MIN_TOKEN_LENGTH} ASCII characters and no spaces"
        );
        require!(self.quota > 0 && (1..=65_536).contains(&self.queue), "the quota is at least 1, the queue 1 to 65536");
        Ok(())
    }
}

/// Serves on threads of its own. Dropping it closes the connections, and waits for the writes that are running.
pub struct Server {
    address: SocketAddr,
    _runtime: Runtime,
}

impl Server {
    pub fn start(store: Store, settings: &Settings) -> Result<Self> {
        settings.check()?;
        let failed = |error| Error::Connection(format!("cannot listen on {}: {error}", settings.address));
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(failed)?;
        let listener = runtime.block_on(TcpListener::bind(settings.address)).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let shared = Arc::new(routes::Shared { store, limits: limits::Limits::new(settings) });
        runtime.spawn(connection::accept(listener, routes::router(shared)));
        Ok(Self { address, _runtime: runtime })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}
