//! A path or a URL.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where a file or a folder is: a local path, or a URL such as `s3://bucket/in/orders.csv`.
///
/// As a job's parameter, a local one is stored as the same `PathBuf` would be. It lends itself as a
/// `&Path`, which for a URL holds the URL's text. Every connector and stock step understands that;
/// `std::fs` does not, so give it only what [`as_local`](Self::as_local) returns.
///
/// A URL is stored and shown, so one with a password or a query is refused where it is used.
///
/// ```
/// use batch_core::storage::Location;
///
/// let file = Location::new("s3://bucket/in").join("orders.csv");
/// assert_eq!((file.scheme(), file.authority(), file.key()), (Some("s3"), "bucket", "in/orders.csv"));
/// assert_eq!(Location::new("file:///in/a%20b.csv"), Location::new("/in/a b.csv"));
/// assert_eq!(Location::new("sftp://me:hunter2@host/a").to_string(), "sftp://me:***@host/a");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "PathOrUrl", into = "PathBuf")]
pub struct Location(PathBuf);

/// Its name tells a parameter that takes a URL from a `PathBuf`, which does not.
#[derive(Deserialize)]
#[serde(rename = "batch_core::Location")]
struct PathOrUrl(PathBuf);

impl Location {
    pub(crate) const SERDE_NAME: &str = "batch_core::Location";

    /// A URL if it starts with `scheme://`, and otherwise a local path. `file://` is a local path.
    ///
    /// In a URL, `.` and `..` are worked out at once.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let Some((scheme, rest)) = split_url(path) else { return Self(path.to_owned()) };
        let scheme = scheme.to_ascii_lowercase();
        let local = rest.strip_prefix("localhost").unwrap_or(rest);
        if scheme == "file"
            && local.starts_with('/')
            && let Ok(decoded) = percent_encoding::percent_decode_str(local).decode_utf8()
        {
            return Self(decoded.as_ref().into());
        }
        let masked = mask_secrets(&scheme, rest);
        Self(format!("{scheme}://{}", without_dots(masked.as_deref().unwrap_or(rest))).into())
    }

    /// The scheme of a URL, in lower case.
    pub fn scheme(&self) -> Option<&str> {
        Some(split_url(&self.0)?.0)
    }

    /// The host or bucket of a URL, with any user and port. Empty for a local path.
    pub fn authority(&self) -> &str {
        split_url(&self.0).and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default()
    }

    /// The path of a URL as it was written, with no slash at either end. Empty for a local path.
    pub fn key(&self) -> &str {
        let path = split_url(&self.0).and_then(|(_, rest)| rest.split_once('/'));
        path.map_or("", |(_, key)| key.trim_matches('/'))
    }

    /// The path, unless this is a URL.
    pub fn as_local(&self) -> Option<&Path> {
        self.scheme().is_none().then_some(&self.0)
    }

    /// What has this name, or relative path, in this folder.
    #[must_use]
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self::new(self.0.join(name))
    }

    /// The folder that holds it. `None` at the top.
    pub fn parent(&self) -> Option<Self> {
        let Some(scheme) = self.scheme() else { return Some(Self(self.0.parent()?.to_owned())) };
        let folder = self.key().rsplit_once('/').map_or("", |(folder, _)| folder);
        let parent = format!("{scheme}://{}/{folder}", self.authority());
        (!self.key().is_empty()).then(|| Self(parent.into()))
    }

    /// The same, with another extension.
    #[must_use]
    pub fn with_extension(&self, extension: impl AsRef<OsStr>) -> Self {
        Self::new(self.0.with_extension(extension))
    }

    /// The same, whatever the working directory.
    pub fn absolute(&self) -> std::io::Result<Self> {
        self.as_local().map_or_else(|| Ok(self.clone()), |path| std::path::absolute(path).map(Self))
    }

    pub(crate) fn has_secret(&self) -> bool {
        split_url(&self.0).is_some_and(|(scheme, rest)| mask_secrets(scheme, rest).is_some())
    }
}

fn split_url(path: &Path) -> Option<(&str, &str)> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    is_scheme.then_some((scheme, rest))
}

/// The first part is the authority, which `..` does not leave.
fn without_dots(rest: &str) -> String {
    let mut parts = Vec::new();
    for part in rest.split('/') {
        match part {
            ".." if parts.len() > 1 => _ = parts.pop(),
            "." | ".." if !parts.is_empty() => {}
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// `None` if it has neither a password nor a query. Outside HTTP, a lone `?` is a wildcard.
fn mask_secrets(scheme: &str, rest: &str) -> Option<String> {
    // A password may have a slash in it, so anything but a port after the colon is taken for one.
    let is_password =
        |(user, after): &(&str, &str)| !user.contains('[') && after.parse::<u16>().is_err();
    let user = rest.split('/').next()?.split_once(':').filter(is_password);
    let masked =
        user.zip(rest.rsplit_once('@')).map(|((user, _), (_, host))| format!("{user}:***@{host}"));
    match masked.as_deref().unwrap_or(rest).split_once('?') {
        Some((path, query)) if query.contains('=') || scheme.starts_with("http") => {
            Some(format!("{path}?***=***"))
        }
        _ => masked,
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Deref for Location {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for Location {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Borrow<Path> for Location {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Location {
    fn from(path: &P) -> Self {
        Self::new(path)
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self::new(path)
    }
}

impl From<PathOrUrl> for Location {
    fn from(read: PathOrUrl) -> Self {
        Self::new(read.0)
    }
}

impl From<Location> for PathBuf {
    fn from(location: Location) -> Self {
        location.0
    }
}
