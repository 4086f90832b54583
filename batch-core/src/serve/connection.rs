//! HTTP connections, and the limits on what a client can cost.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use http_body_util::channel::{Channel, Sender};
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::message::{Body, Pieces, Problem, Request};
use super::site::Site;
use crate::{Error, Result, threads};

const MOST_CONNECTIONS: usize = 256;
/// Also the most connections that requests open to the repository.
const MOST_HANDLERS: usize = 8;
const LARGEST_HEAD: usize = 32 << 10;
const LARGEST_BODY: usize = 64 << 10;
/// For a request's head, and again for its body.
const TIME_TO_SEND: Duration = Duration::from_secs(10);
/// A connection on which no response has moved for this long is closed.
const LONGEST_STALL: Duration = Duration::from_secs(60);
const WAIT_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(200);

type Outgoing = Either<Full<Bytes>, Channel<Bytes, Error>>;

/// Answers requests on a new thread, until the sender of `closed` is dropped.
pub(super) fn listen(
    listener: std::net::TcpListener,
    site: Arc<Site>,
    closed: oneshot::Receiver<()>,
) -> Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_HANDLERS)
        .thread_name("batch-request")
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _inside = runtime.enter();
        TcpListener::from_std(listener)?
    };
    Ok(threads::builder("batch-http").spawn(move || {
        runtime.spawn(accept(listener, site.clone()));
        _ = runtime.block_on(closed);
        // In this order, since a PostgreSQL client must not be dropped inside a runtime.
        drop(runtime);
        drop(site);
    })?)
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    let seats = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(seat) = seats.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let site = site.clone();
                tokio::spawn(async move {
                    converse(stream, site).await;
                    drop(seat);
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(WAIT_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, site: Arc<Site>) {
    _ = stream.set_nodelay(true);
    let moved = Arc::new(AtomicBool::new(false));
    let service = service_fn(|request| {
        let responding = respond(request, site.clone(), moved.clone());
        async { Ok::<_, Infallible>(responding.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_TO_SEND)
            .max_header_size(LARGEST_HEAD)
            .serve_connection(TokioIo::new(stream), service)
    );
    while timeout(LONGEST_STALL, &mut connection).await.is_err()
        && moved.swap(false, Ordering::Relaxed)
    {}
}

async fn respond(
    request: hyper::Request<Incoming>,
    site: Arc<Site>,
    moved: Arc<AtomicBool>,
) -> Response<Outgoing> {
    let (head, body) = request.into_parts();
    let body = read(body).await;
    let answered = spawn_blocking(move || site.answer(&Request::new(head), body)).await;
    moved.store(true, Ordering::Relaxed);
    let Ok(response) = answered else {
        let mut response = Response::new(Either::Left(Full::default()));
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        return response;
    };
    response.map(|body| match body {
        Body::Whole(bytes) => Either::Left(Full::from(bytes)),
        Body::Pieces(pieces) => {
            let (sender, channel) = Channel::new(1);
            tokio::spawn(pump(pieces, sender, moved));
            Either::Right(channel)
        }
    })
}

async fn read(body: Incoming) -> Result<Bytes, Problem> {
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request may have at most {} KiB", LARGEST_BODY >> 10),
        )
    };
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(too_large());
    }
    match timeout(TIME_TO_SEND, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::invalid(error)),
        Err(_) => {
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive"))
        }
    }
}

/// Fetches each piece only when the client has room for it, and holds no thread in between.
async fn pump(mut pieces: Pieces, mut sender: Sender<Bytes, Error>, moved: Arc<AtomicBool>) {
    loop {
        let fetched = spawn_blocking(move || (pieces.next(), pieces)).await.map_err(Error::new);
        let piece = match fetched {
            Ok((None, _)) => return,
            Ok((Some(Ok(piece)), rest)) => {
                pieces = rest;
                piece
            }
            // Breaking the connection off tells the client that it does not have the whole.
            Ok((Some(Err(error)), _)) | Err(error) => {
                tracing::error!("a download broke off: {error}");
                return sender.abort(error);
            }
        };
        if sender.send_data(piece.into()).await.is_err() {
            return;
        }
        moved.store(true, Ordering::Relaxed);
    }
}
