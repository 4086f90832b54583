//! Reads a connection string as libpq does. No message here quotes a value, which may be a password.
//!
//! The driver's own parser knows neither `sslrootcert` nor `sslmode=verify-full`, and cannot tell
//! what was left out for the `PG*` variables to fill.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use crate::{Error, Result};

const VARIABLES: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

const DEFAULTS: [(&str, &str); 6] = [
    ("port", "5432"),
    ("application_name", "batch-core"),
    ("connect_timeout", "10"),
    ("keepalives_idle", "30"),
    ("keepalives_interval", "10"),
    ("keepalives_retries", "3"),
];

const DEFAULT_HOST: &str = if cfg!(unix) { "/var/run/postgresql,/tmp" } else { "localhost" };

/// The options that `tls.rs` takes care of.
const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(super) struct Address(BTreeMap<String, String>);

impl Address {
    pub fn parse(location: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut address = Self(BTreeMap::new());
        match location.strip_prefix("postgres://").or(location.strip_prefix("postgresql://")) {
            Some(rest) => address.read_url(rest)?,
            None => address.read_pairs(location)?,
        }
        for (key, name) in VARIABLES {
            address.fill(key, &variable(name).unwrap_or_default());
        }
        if address.get("hostaddr").is_none() {
            address.fill("host", DEFAULT_HOST);
        }
        DEFAULTS.iter().for_each(|(key, value)| address.fill(key, value));
        Ok(address)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn has_default_host(&self) -> bool {
        self.get("host") == Some(DEFAULT_HOST)
    }

    /// Whether every host is a socket or this machine, so that nothing crosses a network.
    pub fn is_local(&self) -> bool {
        self.hosts().all(|host| {
            host.starts_with('/')
                || host == "localhost"
                || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        })
    }

    pub fn config(&self) -> Result<postgres::Config> {
        let pairs = self
            .0
            .iter()
            .filter(|(key, value)| !value.is_empty() && !TLS_KEYS.contains(&key.as_str()));
        let quoted = pairs.map(|(key, value)| {
            format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"))
        });
        quoted.collect::<String>().parse().map_err(|error| invalid(Error::wrap(error)))
    }

    fn hosts(&self) -> impl Iterator<Item = &str> {
        self.get("hostaddr").or(self.get("host")).unwrap_or_default().split(',')
    }

    fn fill(&mut self, key: &str, value: &str) {
        if self.get(key).is_none() {
            self.0.insert(key.into(), value.into());
        }
    }

    fn set(&mut self, key: &str, value: String) -> Result<()> {
        // A password that a wrong separator has joined to another value would be shown with it.
        let lower = value.to_ascii_lowercase();
        if key != "password" && ["password=", "pwd="].iter().any(|name| lower.contains(name)) {
            return Err(invalid(
                "separate the options with spaces or, in a URL, with `?` and then `&`",
            ));
        }
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
            return Err(invalid(
                "an option's name is not one of PostgreSQL's, such as `host` or `sslmode`",
            ));
        }
        self.0.insert(key.into(), value);
        Ok(())
    }

    fn read_url(&mut self, url: &str) -> Result<()> {
        let (main, query) = url.split_once('?').unwrap_or((url, ""));
        if query.contains('@') && !main.contains('/') {
            return Err(invalid("write a `?` in the password as `%3F`"));
        }
        let (credentials, rest) = main.rsplit_once('@').unwrap_or(("", main));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (servers, name) = rest.split_once('/').unwrap_or((rest, ""));
        let split = servers.split(',').map(|server| {
            let parts = server.rsplit_once(':').filter(|_| !server.ends_with(']'));
            let (host, port) = parts.unwrap_or((server, ""));
            (host.trim_matches(['[', ']']), port)
        });
        let (hosts, ports): (Vec<_>, Vec<_>) = split.unzip();
        let ports = if ports.concat().is_empty() { String::new() } else { ports.join(",") };
        let parts = [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports),
            ("dbname", name),
        ];
        for (key, value) in parts {
            self.set(key, decode(value)?)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) =
                pair.split_once('=').ok_or_else(|| invalid("an option has no `=`"))?;
            self.set(key, decode(value)?)?;
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut rest: &str) -> Result<()> {
        while !rest.trim().is_empty() {
            let (key, after) = rest
                .split_once('=')
                .ok_or_else(|| invalid("put a value with spaces in 'single quotes'"))?;
            let after = after.trim_start();
            let quoted = after.starts_with('\'');
            let mut characters = after[usize::from(quoted)..].chars();
            let mut value = String::new();
            loop {
                match characters.next() {
                    Some('\\') => value.extend(characters.next()),
                    Some('\'') if quoted => break,
                    Some(character) if quoted || !character.is_whitespace() => {
                        value.push(character)
                    }
                    None if quoted => return Err(invalid("a quote is not closed")),
                    _ => break,
                }
            }
            self.set(key.trim(), value)?;
            rest = characters.as_str();
        }
        Ok(())
    }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| invalid("write a `%` as `%25`"))
}

pub(super) fn invalid(reason: impl fmt::Display) -> Error {
    Error::usage(format!("cannot read the PostgreSQL address: {reason}"))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.get("user").map(|user| format!("{user}@")).unwrap_or_default();
        let mut ports = self.get("port").unwrap_or_default().split(',').cycle();
        let servers = self.hosts().map(|host| {
            let port = ports.next().filter(|port| !port.is_empty()).unwrap_or("5432");
            if host.contains(':') {
                format!("[{host}]:{port}")
            } else {
                format!("{}:{port}", host.replace('/', "%2F"))
            }
        });
        let servers = servers.collect::<Vec<_>>().join(",");
        write!(f, "postgres://{user}{servers}/{}", self.get("dbname").unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_fill_only_what_is_left_out() {
        let variable = |name: &str| {
            let set = [
                ("PGHOST", "other"),
                ("PGPORT", "6000"),
                ("PGUSER", "ann"),
                ("PGPASSWORD", "secret"),
            ];
            set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
        };
        let address = Address::parse("postgres://db/shop", variable).unwrap();
        assert_eq!(address.to_string(), "postgres://ann@db:6000/shop");
        assert_eq!(address.config().unwrap().get_password(), Some(&b"secret"[..]));
        assert!(!address.is_local());
    }

    #[test]
    fn a_password_survives_either_form() {
        for location in
            [r"postgres://u:a%20'@/\@[::1]/d", r"host=::1 user = u password='a \'@/\\' dbname=d"]
        {
            let address = Address::parse(location, |_| None).unwrap();
            assert_eq!(address.config().unwrap().get_password(), Some(&br"a '@/\"[..]));
            assert_eq!(address.to_string(), "postgres://u@[::1]:5432/d");
            assert!(address.is_local());
        }
    }
}
