//! `rsilab view`: a study or a method node in the browser.
//!
//! Invariant: every page is made from the record when it is asked for. No request names a file or an artifact, and
//! only the user who started the viewer is answered.

mod node_pages;
mod peer;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use axum::Router;
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use clap::Args;
use rsilab_methods::Store;
use rsilab_report::html::{POLICY, attempt_page, lineage_page, message_page, report_page};
use rsilab_store::open_evidence;
use serde::Deserialize;
use serde_json::json;

use self::node_pages::{node_page, task_page};
use crate::output::{Output, say};
use crate::reading;
use crate::signals::on_interrupt;

#[derive(Args)]
pub struct View {
    /// A study, a bundle, or a method node's folder
    path: PathBuf,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
}

enum Subject {
    Study(PathBuf),
    Node(Store),
}

struct Viewer {
    address: SocketAddr,
    /// One page is made at a time, so that a browser cannot take the cores from a run.
    subject: Mutex<Subject>,
}

#[derive(Deserialize)]
struct PageQuery {
    #[serde(default)]
    name: String,
    #[serde(default)]
    attempt: u64,
}

impl View {
    pub fn run(self) -> anyhow::Result<Output> {
        let subject = match Store::is_in(&self.path) {
            true => Subject::Node(Store::open(&self.path)?),
            false => open_evidence(&self.path).map(|_| Subject::Study(self.path))?,
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .with_context(|| format!("cannot listen on port {}; choose another with --port", self.port))?;
        listener.set_nonblocking(true)?;
        let (url, (stop, stopped)) = (format!("http://{}/", listener.local_addr()?), std::sync::mpsc::channel());
        let interrupt = stop.clone();
        on_interrupt(move || interrupt.send(Ok(())).unwrap_or_default())?;
        let viewer = Viewer { address: listener.local_addr()?, subject: Mutex::new(subject) };
        let router = Router::new().fallback(axum::routing::get(respond)).with_state(Arc::new(viewer));
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, service).await };
        std::thread::spawn(move || stop.send(runtime.block_on(serve)));
        say(&format!("Serving on {url} until Ctrl-C."));
        stopped.recv()??;
        Output::new("", &json!({ "url": url, "status": "stopped" }))
    }
}

/// A foreign page can point its own name at this machine, and its requests then bear that name.
fn is_local(host: &str) -> bool {
    let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
    ["127.0.0.1", "localhost"].iter().any(|own| name.eq_ignore_ascii_case(own)) && port.parse::<u16>().is_ok()
}

async fn respond(
    State(viewer): State<Arc<Viewer>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    match peer::is_same_user(client, viewer.address) {
        Ok(true) => {}
        Ok(false) => return refuse("This viewer answers only the user who started it"),
        Err(cause) => return refuse(&format!("This viewer cannot tell who is asking ({cause})")),
    }
    if !request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).is_some_and(is_local) {
        return (StatusCode::FORBIDDEN, "This viewer answers only as 127.0.0.1 or localhost.").into_response();
    }
    let uri = request.uri().clone();
    let is_report = uri.path() == "/";
    let page =
        tokio::task::spawn_blocking(move || viewer.subject.lock().unwrap_or_else(PoisonError::into_inner).page(&uri));
    let (status, page) = match page.await.unwrap_or_else(|error| Err(error.into())) {
        Ok(page) => (StatusCode::OK, page),
        Err(error) => (StatusCode::NOT_FOUND, message_page(&format!("{error:#}"), is_report)),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, format!("{POLICY}; frame-ancestors 'none'")),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    (status, headers, Html(page)).into_response()
}

fn refuse(cause: &str) -> Response {
    let hint =
        "Connect as that user, directly or with `ssh -L`, or write the page with `rsilab report STUDY --html FILE`";
    (StatusCode::FORBIDDEN, format!("{cause}. {hint}.")).into_response()
}

impl Subject {
    fn page(&self, uri: &Uri) -> anyhow::Result<String> {
        let Query(PageQuery { name, attempt }) = Query::try_from_uri(uri)?;
        let chain = || name.parse().map_err(anyhow::Error::msg);
        Ok(match (self, uri.path()) {
            (Self::Study(path), "/") => report(path)?,
            (Self::Study(path), "/lineage") => lineage_page(&*open_evidence(path)?, chain()?, attempt)?,
            (Self::Study(path), "/attempt") => attempt_page(&*open_evidence(path)?, chain()?, attempt)?,
            (Self::Node(node), "/") => node_page(node)?,
            (Self::Node(node), "/task") => task_page(node, name.parse().ok().context("that is no task's id")?)?,
            _ => anyhow::bail!("There is no such page."),
        })
    }
}

fn report(path: &Path) -> anyhow::Result<String> {
    let evidence = open_evidence(path)?;
    Ok(report_page(&*evidence, &reading::audit(&*evidence)?, true)?)
}
