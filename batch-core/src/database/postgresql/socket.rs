//! A socket that another thread can cut, which ends a call to a server that has gone silent.
//!
//! The blocking driver has no time-outs, and lends its socket only to a TLS connector. So plain TCP
//! goes through a connector too, one that adds nothing. A Unix socket cannot, nor can the plain text
//! that `sslmode=prefer` falls back to.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use postgres::config::{Host, SslMode, SslNegotiation};
use postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use postgres::{Config, Socket};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::threads::locked;

/// Has the driver hand over a socket that it would use as it is. With direct negotiation, it does
/// so without a word to the server.
pub(super) fn lend_plain_sockets(config: &mut Config) {
    let hosts = config.get_hosts();
    let is_tcp = !hosts.is_empty() && hosts.iter().all(|host| matches!(host, Host::Tcp(_)));
    if is_tcp && config.get_ssl_mode() == SslMode::Disable {
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
    }
}

#[derive(Clone, Default)]
pub(super) struct Cutter(Arc<Mutex<Cut>>);

#[derive(Default)]
struct Cut {
    is_made: bool,
    reader: Option<Waker>,
}

impl Cutter {
    pub fn cut(&self) {
        let mut cut = locked(&self.0);
        cut.is_made = true;
        cut.reader.take().into_iter().for_each(Waker::wake);
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    /// `None` for plain text.
    pub tls: Option<MakeRustlsConnect>,
    pub cutter: Cutter,
    /// Leaves it to the server to close the connection.
    pub lingers: bool,
}

impl MakeTlsConnect<Socket> for Connector {
    type Stream = Box<dyn Stream>;
    type TlsConnect = Handshake;
    type Error = io::Error;

    fn make_tls_connect(&mut self, host: &str) -> io::Result<Handshake> {
        Ok(Handshake { connector: self.clone(), host: host.to_owned() })
    }
}

pub(super) struct Handshake {
    connector: Connector,
    host: String,
}

impl TlsConnect<Socket> for Handshake {
    type Stream = Box<dyn Stream>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Stream>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        let Connector { tls, cutter, lingers } = self.connector;
        let socket = Cuttable { socket, cutter };
        Box::pin(async move {
            let stream: Self::Stream = match tls {
                None => Box::new(socket),
                Some(mut tls) => {
                    let Ok(handshake) =
                        MakeTlsConnect::<Cuttable>::make_tls_connect(&mut tls, &self.host);
                    Box::new(handshake.connect(socket).await?)
                }
            };
            Ok(if lingers { Box::new(Lingering(stream)) } else { stream })
        })
    }
}

pub(super) trait Stream: TlsStream + Send + Unpin {}

impl<S: TlsStream + Send + Unpin> Stream for S {}

impl TlsStream for Box<dyn Stream> {
    fn channel_binding(&self) -> ChannelBinding {
        (**self).channel_binding()
    }
}

struct Cuttable {
    socket: Socket,
    cutter: Cutter,
}

impl TlsStream for Cuttable {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

/// The driver reads whenever it waits, also to write, so only reading has to fail.
impl AsyncRead for Cuttable {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        {
            let mut cut = locked(&self.cutter.0);
            if cut.is_made {
                let silence = io::Error::new(io::ErrorKind::TimedOut, "the server does not answer");
                return Poll::Ready(Err(silence));
            }
            cut.reader = Some(context.waker().clone());
        }
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl AsyncWrite for Cuttable {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

/// The driver hangs up as soon as it has sent a request to cancel. PgBouncer may then drop the
/// request, and its version 1.18 can crash. So this waits for the other side to hang up, as libpq does.
struct Lingering(Box<dyn Stream>);

impl TlsStream for Lingering {
    fn channel_binding(&self) -> ChannelBinding {
        self.0.channel_binding()
    }
}

impl AsyncRead for Lingering {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Lingering {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_read(context, &mut ReadBuf::new(&mut [0]))
    }
}
