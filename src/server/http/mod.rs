//! Speaks HTTP: health, metrics, reports in JSON, publishing, and a tail as server-sent events.
//!
//! A request passes the [`guard`] against foreign web pages, and is then admitted as a
//! [`Session`](super::session::Session) of its own. So the access rules decide as they do for
//! any other client, in the same code.

mod body;
mod events;
mod guard;
mod health;
mod listings;
mod metered;
mod metrics;
mod page;
mod places;
mod publish;
mod query;
mod read;
mod reply;

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::http::{Method, Request, StatusCode};
use axum::routing::get;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::Mutex;
use tokio::task::JoinError;

use super::caller::Caller;
use super::link::{Io, Link, Socket};
use crate::error::error;
use metered::Metered;
use reply::Refusal;

/// The limit on the request line and the headers together.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How much is buffered for a client, apart from the piece that passes this limit.
const MAX_BUFFER_BYTES: usize = 256 << 10;
/// How long a client may take to send the next head, or pause within a body.
const PATIENCE: Duration = Duration::from_secs(8);

static ROUTER: LazyLock<TowerToHyperService<Router>> =
    LazyLock::new(|| TowerToHyperService::new(router()));

fn router() -> Router {
    Router::new()
        .merge(page::routes())
        .route("/health", get(health::answer))
        .route("/metrics", get(metrics::answer))
        .route("/api/channels", get(listings::channels))
        .route("/api/channels/{name}", get(listings::status))
        .route("/api/channels/{name}/types", get(listings::types))
        .route("/api/channels/{name}/clients", get(listings::clients))
        .route("/api/channels/{name}/readers", get(listings::readers))
        .route("/api/channels/{name}/subscribers", get(listings::subscribers))
        .route("/api/channels/{name}/messages", get(read::tail).post(publish::answer))
        .route("/api/channels/{name}/messages/{seq}", get(read::one))
        .route("/api/joins", get(listings::joins))
        .route("/api/mounts", get(listings::mounts))
        .fallback(async || {
            Refusal::from(error!(NotFound, "there is no such path; try /api/channels"))
        })
        .method_not_allowed_fallback(async |method: Method| {
            let error = error!(Unsupported, "this path does not take {method}");
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, error)
        })
        .layer(axum::middleware::from_fn(guard::around))
}

pub(super) async fn serve(socket: Socket, caller: Caller) {
    let (mut io, at_work) = (socket.into_io(), Arc::default());
    let share = caller.share.clone();
    if let Err(cause) = converse(&mut *io, caller, &at_work).await {
        tracing::debug!("an HTTP connection failed: {cause}");
    }
    // A refusal may have left a body unread.
    Link::new(Socket::Other(io), share).finish().await;
    // The connection keeps its place until its work is done.
    drop(at_work.lock().await);
}

async fn converse(
    io: &mut dyn Io,
    mut caller: Caller,
    at_work: &Arc<Mutex<()>>,
) -> hyper::Result<()> {
    let template = caller.clone();
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(template.clone());
        carry_through(request, at_work.clone())
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(Metered::new(io, caller.share.clone())), service)
    );
    tokio::select! {
        biased;
        _ = caller.until_reload() => connection.as_mut().graceful_shutdown(),
        ended = connection.as_mut() => return ended,
    }
    connection.await
}

/// Answers in a task that outlasts the client. Otherwise a client that hung up would give back its
/// turn at costly work while a thread was still doing it, and could so occupy every thread.
async fn carry_through(
    request: Request<Incoming>,
    at_work: Arc<Mutex<()>>,
) -> Result<axum::response::Response, JoinError> {
    let at_work = at_work.lock_owned().await;
    let answered = tokio::spawn(async move {
        let _at_work = at_work;
        let Ok(response) = ROUTER.call(request).await;
        response
    });
    answered.await
}
