//! TLS and secrets. The development server has no TLS, so a proxy in front of it has.

use std::path::PathBuf;
use std::sync::Arc;

use batch_tests::process::Process;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::cluster::{Cluster, Target, names_in};
use crate::orders::BAD;

const API_KEY: &str = "key-hunter2";

/// The test PostgreSQL server's authority, or its certificate for `localhost`, which serves both ends.
fn pem(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("BATCH_TEST_POSTGRES_CA").unwrap()).with_file_name(name)
}

/// Demands a client certificate. Gives the address, which answers until the runtime is dropped.
#[allow(deprecated, reason = "the provider is ring, the only one that is built")]
fn start_proxy(runtime: &Runtime, server: String) -> String {
    let certificate = |name| CertificateDer::from_pem_file(pem(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(pem("server.key")).unwrap();
    let mut config = ServerConfig::builder()
        .with_client_cert_verifier(WebPkiClientVerifier::builder(roots.into()).build().unwrap())
        .with_single_cert(vec![certificate("server.crt")], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = format!("localhost:{}", listener.local_addr().unwrap().port());
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (accepting, server) = (acceptor.accept(client), server.clone());
            tokio::spawn(async move {
                let mut client = accepting.await?;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?)
                    .await
            });
        }
    });
    address
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn both_ends_are_verified_and_the_api_key_is_neither_shown_nor_stored() {
    let (mut cluster, runtime) = (Cluster::new(Target::Table), Runtime::new().unwrap());
    cluster.temporal = start_proxy(&runtime, cluster.temporal.clone());
    let untrusting = Process::start(cluster.command("first").args(["worker", "--temporal-tls"]));
    untrusting.wait().exits(1).logs("invalid peer certificate").logs("--temporal-ca");

    let secure = |command: &mut std::process::Command| {
        command.arg("--temporal-ca").arg(pem("ca.crt")).env("BATCH_TEMPORAL_API_KEY", API_KEY);
        command.arg("--temporal-cert").arg(pem("server.crt"));
        Process::start(command.arg("--temporal-key").arg(pem("server.key")))
    };
    let worker = secure(cluster.command("first").arg("worker"));
    let launcher = cluster.assert_exact(secure(&mut cluster.launcher(BAD)));
    let help = secure(cluster.command("first").arg("--help")).wait().exits(0);
    assert!(help.stdout.contains("BATCH_TEMPORAL_API_KEY"));

    let mut texts = vec![worker.log(), launcher.stderr, launcher.stdout, help.stdout];
    let folder = cluster.path("launcher");
    let files =
        names_in(&folder).into_iter().map(|name| folder.join(name)).filter(|path| path.is_file());
    texts.extend(
        files.map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()),
    );
    assert!(texts.iter().all(|text| !text.contains(API_KEY)));
}
