//! The server's URL, whose scheme says whether to use TLS.

use std::net::IpAddr;

use batch_core::Result;
use temporalio_client::Url;

use crate::Temporal;
use crate::settings::usage;

const DEFAULT_PORT: u16 = 7233;

pub(crate) fn url(settings: &Temporal) -> Result<Url> {
    // The message leaves the address out, since a wrong one may hold a password.
    let invalid = || {
        usage(
            "Temporal's address must be HOST or HOST:PORT, with at most `https://` or `http://` in front",
        )
    };
    let address = settings.address.trim();
    let (scheme, rest) = address.split_once("://").map_or((None, address), |(a, b)| (Some(a), b));
    if rest.trim_end_matches('/').contains(['@', '/', '?', '#']) {
        return Err(invalid());
    }
    // Under a scheme of its own, the parser does not drop port 80 or 443 as the default.
    let parsed = Url::parse(&format!("temporal://{rest}")).map_err(|_| invalid())?;
    let (host, port) = (parsed.host_str().ok_or_else(invalid)?, parsed.port());
    let is_local = host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let needs_tls = settings.tls
        || settings.authority.is_some()
        || settings.certificate_and_key.is_some()
        || settings.api_key.is_some();
    let scheme = match scheme {
        Some("http") if needs_tls => {
            return Err(usage(
                "an API key or a TLS option needs TLS. Remove `http://` from Temporal's address",
            ));
        }
        Some(scheme @ ("http" | "https")) => scheme,
        Some(_) => return Err(invalid()),
        None if is_local && !needs_tls => "http",
        None => "https",
    };
    Url::parse(&format!("{scheme}://{host}:{}", port.unwrap_or(DEFAULT_PORT)))
        .map_err(|_| invalid())
}

#[cfg(test)]
mod tests {
    use batch_core::Secret;

    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_plain_text_unless_the_address_says() {
        for (given, meant) in [
            ("localhost", "http://localhost:7233/"),
            ("127.0.0.1:80", "http://127.0.0.1/"),
            ("[::1]:9", "http://[::1]:9/"),
            ("temporal.example", "https://temporal.example:7233/"),
            ("temporal.example:443", "https://temporal.example/"),
            ("http://temporal.example:9/", "http://temporal.example:9/"),
            ("https://localhost", "https://localhost:7233/"),
        ] {
            assert_eq!(url(&Temporal::at(given)).unwrap().as_str(), meant);
        }
    }

    #[test]
    fn an_api_key_never_travels_in_plain_text() {
        let with_key =
            |address| Temporal { api_key: Some(Secret::new("k".into())), ..Temporal::at(address) };
        assert_eq!(url(&with_key("localhost")).unwrap().scheme(), "https");
        assert!(url(&with_key("http://localhost")).unwrap_err().to_string().contains("needs TLS"));
    }

    #[test]
    fn a_wrong_address_is_refused_and_not_repeated() {
        for given in
            ["", "me:hunter2@host", "host:hunter2", "host/hunter2", "hunter2://host", "a b"]
        {
            let message = url(&Temporal::at(given)).unwrap_err().to_string();
            assert!(message.contains("HOST:PORT") && !message.contains("hunter2"), "{given}");
        }
    }
}
