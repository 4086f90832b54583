//! Connecting to Temporal, and what its errors mean.

use std::error::Error as StdError;
use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use batch_core::{Error, ErrorKind, Result};
use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    Client, ClientOptions, ClientTlsOptions, ConnectionOptions, RetryOptions, TlsOptions,
};
use tokio::runtime::Runtime;

use crate::Temporal;
use crate::settings::usage;

/// How long the server, or a worker behind it, may take to answer.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(5);
pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// Settings that have been checked.
pub(crate) struct Server {
    pub settings: Temporal,
    options: ConnectionOptions,
}

impl Server {
    pub fn new(settings: &Temporal) -> Result<Self> {
        if settings.heartbeat_timeout < 2 * HEARTBEAT_INTERVAL {
            return Err(usage("the heartbeat timeout must be at least two seconds"));
        }
        if settings.namespace.is_empty() || settings.task_queue.is_empty() {
            return Err(usage("Temporal's namespace and task queue cannot be empty"));
        }
        let url = crate::address::url(settings)?;
        let tls = (url.scheme() == "https").then(|| tls(settings)).transpose()?;
        let api_key = settings.api_key.as_ref().map(|key| key.expose().trim());
        // The client would silently leave out a key that cannot be a header.
        if api_key.is_some_and(|key| key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic())) {
            return Err(usage("Temporal's API key must be one word of ASCII characters"));
        }
        let options = ConnectionOptions::new(url)
            .identity(process_name())
            .maybe_tls_options(tls)
            .maybe_api_key(api_key)
            .connect_timeout(ANSWER_TIME)
            // It connects lazily, which would hide why a connection fails.
            .dns_load_balancing(None)
            .build();
        Ok(Self { settings: settings.clone(), options })
    }

    pub async fn connect(&self, retries: RetryOptions) -> Result<Client> {
        let mut options = self.options.clone();
        options.retry_options = retries;
        let connecting =
            Client::connect(options, ClientOptions::new(&self.settings.namespace).build());
        self.in_time(connecting).await?.map_err(|error| match error {
            ClientConnectError::SystemInfoCallError(status) => self.explain(&status),
            ClientConnectError::TonicTransportError(error) => self.explain_transport(&error),
            other => Error::new(other).context(self),
        })
    }

    /// A server that is frozen accepts requests and never answers.
    pub async fn in_time<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        let answer = tokio::time::timeout(2 * ANSWER_TIME, request).await;
        answer.map_err(|_| self.unreachable("it does not answer"))
    }

    /// The error is `Transient` if waiting may help.
    pub fn explain(&self, status: &Status) -> Error {
        match (status.source(), status.code()) {
            (Some(cause), _) => self.explain_transport(cause),
            (_, Code::Unauthenticated | Code::PermissionDenied) => Error::new(format!(
                "{self} denies access ({}). Check the API key or client certificate, and the namespace",
                status.message()
            )),
            (
                _,
                Code::NotFound
                | Code::InvalidArgument
                | Code::FailedPrecondition
                | Code::Unimplemented,
            ) => Error::new(status.message()).context(self),
            _ => self.unreachable(status.message()),
        }
    }

    fn explain_transport(&self, error: &(dyn StdError + 'static)) -> Error {
        let causes = || std::iter::successors(Some(error), |&cause| cause.source());
        let root = causes().last().unwrap_or(error);
        let is_tls = |cause: &io::Error| cause.kind() == io::ErrorKind::InvalidData;
        if !causes().filter_map(|cause| cause.downcast_ref()).any(is_tls) {
            return self.unreachable(root);
        }
        Error::new(format!(
            "TLS with {self} failed: {root}. Use the host name in its certificate and give its \
             authority with --temporal-ca; or, for a server without TLS on a trusted network, put \
             `http://` before the address"
        ))
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::with_kind(ErrorKind::Transient, format!("cannot reach {self}: {cause}"))
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Temporal at {}", self.settings.address.trim())
    }
}

fn tls(settings: &Temporal) -> Result<TlsOptions> {
    let authority =
        settings.authority.as_deref().map(|path| pem(path, "the authority's certificate"));
    let client = settings.certificate_and_key.as_ref().map(|(certificate, key)| {
        let options = ClientTlsOptions::builder()
            .client_cert(pem(certificate, "the client certificate")?)
            .client_private_key(pem(key, "the client key")?);
        Ok::<_, Error>(options.build())
    });
    Ok(TlsOptions::builder()
        .maybe_server_root_ca_cert(authority.transpose()?)
        .maybe_client_tls_options(client.transpose()?)
        .build())
}

/// The message leaves the path out, since a key itself may have been given in its place.
fn pem(path: &Path, what: &str) -> Result<Vec<u8>> {
    match std::fs::read_to_string(path) {
        Ok(text) if text.contains("-----BEGIN ") => Ok(text.into()),
        Ok(_) => Err(usage(format!("the file of {what} for Temporal is not in PEM form"))),
        Err(error) => Err(usage(format!("cannot read the file of {what} for Temporal: {error}"))),
    }
}

/// As Temporal's own tools show a worker.
pub(crate) fn process_name() -> String {
    format!("{}@{}", std::process::id(), gethostname::gethostname().display())
}

/// It only passes messages. It is never dropped, which would panic inside a program's own runtime.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Ok(builder.worker_threads(2).thread_name("batch-temporal").enable_all().build()?)
    });
    RUNTIME.as_ref().map_err(Error::clone)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use batch_core::Secret;
    use temporalio_client::callback_based::CallbackBasedGrpcService;

    use super::*;

    #[test]
    fn the_api_key_is_sent_and_a_refusal_is_not_waited_out() {
        let api_key = Some(Secret::new("hunter2\n".into()));
        let mut server = Server::new(&Temporal { api_key, ..Temporal::at("localhost") }).unwrap();
        server.options.service_override = Some(CallbackBasedGrpcService {
            callback: Arc::new(|request| {
                assert_eq!(request.headers["authorization"], "Bearer hunter2");
                Box::pin(async { Err(Status::unauthenticated("expired")) })
            }),
        });
        let connecting = server.connect(RetryOptions::no_retries());
        let error = runtime().unwrap().block_on(connecting).map(drop).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Failed);
        assert!(error.to_string().contains("denies access (expired)"), "{error}");
        assert!(!format!("{:?}", server.settings).contains("hunter2"));
    }

    #[test]
    fn a_secret_in_the_wrong_place_is_refused_and_not_repeated() {
        let key_as_path = Some(("hunter2".into(), "hunter2".into()));
        for settings in [
            Temporal { certificate_and_key: key_as_path, ..Temporal::at("localhost") },
            Temporal {
                api_key: Some(Secret::new("Bearer hunter2".into())),
                ..Temporal::at("localhost")
            },
        ] {
            let error = Server::new(&settings).map(drop).unwrap_err();
            assert!(error.kind() == ErrorKind::Usage && !error.to_string().contains("hunter2"));
        }
    }
}
