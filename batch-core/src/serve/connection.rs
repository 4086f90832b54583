//! HTTP connections, and the limits on what they can cost. `axum::serve` has none of these.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use axum::Router;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use crate::{Result, threads};

const MAX_CONNECTIONS: usize = 256;
/// Also the most connections that requests open to the repository.
const MAX_HANDLERS: usize = 8;
const MAX_HEAD: usize = 32 << 10;
/// For a request's head, and again for its body.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection on which no response has moved for this long is closed.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const WAIT_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(200);

/// Answers requests on a new thread, until the sender of `closed` is dropped.
pub(super) fn listen(
    listener: std::net::TcpListener,
    router: Router,
    closed: oneshot::Receiver<()>,
) -> Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_HANDLERS)
        .thread_name("batch-request")
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _inside = runtime.enter();
        TcpListener::from_std(listener)?
    };
    Ok(threads::builder("batch-http").spawn(move || {
        runtime.spawn(accept(listener, router.clone()));
        _ = runtime.block_on(closed);
        // In this order, since a PostgreSQL client must not be dropped inside a runtime.
        drop(runtime);
        drop(router);
    })?)
}

async fn accept(listener: TcpListener, router: Router) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(stream, router.clone(), permit))),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(WAIT_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
}

async fn serve(stream: TcpStream, router: Router, _permit: OwnedSemaphorePermit) {
    _ = stream.set_nodelay(true);
    let (router, moved) = (TowerToHyperService::new(router), Arc::new(AtomicBool::new(false)));
    let service = service_fn(|request| {
        let (response, moved) = (router.call(request), moved.clone());
        async move {
            let Ok(response) = response.await;
            moved.store(true, Ordering::Relaxed);
            let note = move |_: &_| moved.store(true, Ordering::Relaxed);
            Ok::<_, Infallible>(response.map(|body| body.inspect_frame(note)))
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .max_header_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service)
    );
    while timeout(STALL_TIMEOUT, &mut connection).await.is_err()
        && moved.swap(false, Ordering::Relaxed)
    {}
}
