//! The HTTP client of `enrich`, and the mock service that it calls.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use batch_core::item::ItemKey;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

const KEY: &str = "idempotency-key";

/// Gives credit scores, and bills once for each key. Its mock starts with the first call.
#[derive(Clone)]
pub struct CreditBureau {
    agent: ureq::Agent,
    mock: Arc<Mock>,
}

#[derive(Debug, thiserror::Error)]
pub enum ScoreError {
    #[error("the bureau does not know {0:?}")]
    Unknown(String),
    #[error("the bureau is unavailable: {0}")]
    Unavailable(ureq::Error),
    #[error("the call to the bureau failed: {0}")]
    Failed(String),
}

impl Default for CreditBureau {
    fn default() -> Self {
        // A proxy that the environment names could not reach the mock.
        let config =
            ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(10)));
        Self { agent: config.build().into(), mock: Arc::default() }
    }
}

impl CreditBureau {
    pub fn score(&self, name: &str, key: ItemKey) -> Result<u32, ScoreError> {
        use ureq::Error::{Io, StatusCode, Timeout};

        let address = self.mock.address.get_or_init(|| self.mock.clone().start());
        let address = address.as_ref().map_err(|error| ScoreError::Failed(error.to_string()))?;
        let request = self.agent.post(format!("http://{address}/scores"));
        let response = request.header(KEY, key.to_string()).send(name);
        match response.and_then(|response| response.into_body().read_to_string()) {
            Ok(text) => text.parse().map_err(|_| ScoreError::Failed(format!("it said {text:?}"))),
            Err(StatusCode(404)) => Err(ScoreError::Unknown(name.to_owned())),
            Err(error @ (StatusCode(429 | 500..) | Io(_) | Timeout(_))) => {
                Err(ScoreError::Unavailable(error))
            }
            Err(error) => Err(ScoreError::Failed(error.to_string())),
        }
    }

    /// What the mock has seen so far.
    pub fn usage(&self) -> Usage {
        self.mock.usage.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub calls: u64,
    /// The keys that got a score.
    pub billed: BTreeSet<String>,
    seen: BTreeSet<String>,
}

/// Takes 50 ms a call, is busy at the first call for every fifth key, and knows nobody whose name
/// starts with "Unknown". Its scores are made up from the name.
#[derive(Default)]
struct Mock {
    address: OnceLock<io::Result<SocketAddr>>,
    usage: Mutex<Usage>,
}

impl Mock {
    /// Serves on a free port of loopback, until the process ends.
    fn start(self: Arc<Self>) -> io::Result<SocketAddr> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        std::thread::Builder::new().spawn(move || runtime.block_on(self.serve(listener)))?;
        Ok(address)
    }

    async fn serve(self: Arc<Self>, listener: TcpListener) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let (stream, _) = listener.accept().await?;
            let mock = self.clone();
            let service = service_fn(move |request| mock.clone().answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> hyper::Result<Response<String>> {
        let key = request.headers().get(KEY).and_then(|key| key.to_str().ok());
        let key = key.unwrap_or_default().to_owned();
        let name = request.into_body().collect().await?.to_bytes();
        tokio::time::sleep(Duration::from_millis(50)).await;

        let mut response = Response::default();
        let mut usage = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        usage.calls += 1;
        if usage.seen.insert(key.clone()) && usage.seen.len().is_multiple_of(5) {
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        } else if name.starts_with(b"Unknown") {
            *response.status_mut() = StatusCode::NOT_FOUND;
        } else {
            usage.billed.insert(key);
            let sum: u64 = name.iter().copied().map(u64::from).sum();
            *response.body_mut() = (300 + sum % 551).to_string();
        }
        Ok(response)
    }
}
