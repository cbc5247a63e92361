use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rsilab_methods::Store;
use rsilab_methods::server::{Server, Settings};
use serde_json::json;

use super::context::write_token;
use super::{Context, VerbOutput};
use crate::output::say;

#[derive(Args)]
pub struct Serve {
    /// IP address and port; any address but loopback needs a write token in RSILAB_METHODS_TOKEN
    #[arg(long, default_value = "127.0.0.1:8787", value_name = "ADDR")]
    listen: SocketAddr,
    /// The node's folder, made if there is none [default: that of --node]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// What one client address may spend in a minute: 1 for a write, and 1 for each millisecond of checking it
    #[arg(long, default_value_t = Settings::DEFAULT_QUOTA, value_name = "N")]
    quota: u32,
    /// How many writes may wait or run at once
    #[arg(long, default_value_t = Settings::DEFAULT_QUEUE, value_name = "N")]
    queue: usize,
}

impl Serve {
    pub(super) fn run(self, context: &Context) -> Result<VerbOutput> {
        let settings = Settings { address: self.listen, token: write_token(), quota: self.quota, queue: self.queue };
        settings.check()?;
        let data = self.data.map_or_else(|| context.folder(), Ok)?;
        let (stop, stopped) = std::sync::mpsc::channel();
        crate::signals::on_interrupt(move || stop.send(()).unwrap_or_default())?;
        let server = Server::start(Store::create(&data)?, &settings)?;
        let url = server.url();
        say(&format!("listening on {url}"));
        say(if settings.token.is_some() { "writes need the token" } else { "writes are open to this machine" });
        stopped.recv()?;
        drop(server);
        VerbOutput::new("stopped", &json!({ "url": url, "status": "stopped" }))
    }
}
