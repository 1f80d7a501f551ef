//! The proxy's own connections to the brokers.

use std::pin::Pin;

use anyhow::{Context, Result, bail};
use openssl::x509::X509VerifyResult;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use crate::client::tls::Tls;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A broker that is down or going gives an I/O error. One that is not to be trusted gives another.
pub async fn connect(address: &str, tls: Option<&Tls>) -> Result<Box<dyn Stream>> {
    let plain = TcpStream::connect(address).await?;
    plain.set_nodelay(true)?;
    let Some(tls) = tls else {
        return Ok(Box::new(plain));
    };
    let (host, _) = address
        .rsplit_once(':')
        .context("a broker's address has no port")?;
    let mut stream = SslStream::new(tls.session(host.trim_matches(['[', ']']))?, plain)?;
    match (
        Pin::new(&mut stream).connect().await,
        stream.ssl().verify_result(),
    ) {
        (Ok(()), _) => Ok(Box::new(stream)),
        (Err(error), X509VerifyResult::OK) => Err(std::io::Error::other(error).into()),
        (Err(_), cause) => bail!(
            "TLS failed at {address}: certificate verify failed: {}",
            cause.error_string()
        ),
    }
}
