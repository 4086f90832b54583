//! TLS, which always verifies the server's certificate and name.

use std::sync::Arc;

use postgres::config::SslMode;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, invalid};
use crate::{Error, Result};

/// Unlike libpq's, the default does not fall back to plain text across a network.
pub(super) fn mode(address: &Address) -> Result<SslMode> {
    match address.get("sslmode") {
        None if address.is_local() && address.get("sslrootcert").is_none() => Ok(SslMode::Disable),
        None | Some("require" | "verify-ca" | "verify-full") => Ok(SslMode::Require),
        Some("allow" | "prefer") => Ok(SslMode::Prefer),
        Some("disable") => Ok(SslMode::Disable),
        Some(_) => Err(invalid(
            "`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full",
        )),
    }
}

pub(super) fn connector(address: &Address) -> Result<MakeRustlsConnect> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match address.get("sslrootcert") {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(path) => certificates(path)?,
    });
    // A program that installs a provider, such as one with post-quantum key exchange, gets that one.
    #[allow(
        deprecated,
        reason = "ring is the provider that builds in seconds with only a C compiler"
    )]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(
        CryptoProvider::get_default().map_or_else(ring, Arc::clone),
    )
    .with_safe_default_protocol_versions()
    .map_err(Error::new)?
    .with_root_certificates(roots);
    let config = match (address.get("sslcert"), address.get("sslkey")) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|error| Error::new(error).context(key))?;
            builder.with_client_auth_cert(certificates(certificate)?, key).map_err(Error::new)?
        }
        _ => return Err(Error::new("give both `sslcert` and `sslkey`, or neither")),
    };
    Ok(MakeRustlsConnect::new(config))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| Error::new(error).context(path))?;
    if found.is_empty() {
        Err(Error::new(format!("{path} holds no certificate in PEM form")))
    } else {
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_by_default_wherever_a_network_is_crossed() {
        let mode_of = |location| mode(&Address::parse(location, |_| None).unwrap()).unwrap();
        for remote in
            ["postgres://db", "postgres://localhost,db", "host=localhost hostaddr=192.0.2.1"]
        {
            assert_eq!(mode_of(remote), SslMode::Require);
        }
        for local in
            ["postgres://", "postgres://localhost", "postgres://127.0.0.1", "host=/run/postgresql"]
        {
            assert_eq!(mode_of(local), SslMode::Disable);
        }
    }
}
