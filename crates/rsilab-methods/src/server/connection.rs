//! Connections, each with deadlines: axum's own loop has none, so a slow client could hold one for ever.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

/// For a request's headers, and again for its body.
pub(super) const READ_DEADLINE: Duration = Duration::from_secs(5);
/// Half of the usual limit on open files. Further clients wait in the system's backlog.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// After this long a connection takes no new request, and after as long again it is closed.
const LIFETIME: Duration = Duration::from_secs(120);
const LINGER: Duration = Duration::from_secs(2);

pub(super) async fn accept(listener: TcpListener, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of files, most likely: some connection will end.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let router = router.clone();
        tokio::spawn(async move {
            serve(stream, peer, router).await;
            drop(slot);
        });
    }
}

/// Errors are ignored: they only mean that the client has disconnected.
async fn serve(mut stream: TcpStream, peer: SocketAddr, router: Router) {
    let _ = stream.set_nodelay(true);
    {
        let service = TowerToHyperService::new(router.layer(Extension(peer.ip())));
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(READ_DEADLINE)
            .max_buf_size(MAX_HEADER_BYTES)
            .half_close(true);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        if timeout(LIFETIME, connection.as_mut()).await.is_err() {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(LIFETIME, connection).await;
        }
    }
    // Closing with unread input resets the connection, and a client that is still sending would lose its 413.
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, copy(&mut stream, &mut sink())).await;
}
