//! Relays one connection. Each direction is a delay line of half the added round trip, so
//! requests overlap in flight, and one sent just before a crash still arrives.

use std::io::{Error, ErrorKind};
use std::sync::Arc;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use super::Link;
use super::frames::Request;
use crate::model::time::{Nanos, nanos};
use crate::os::clock;

/// Frames in flight in one direction, beyond which the sender feels back-pressure.
const WINDOW: usize = 4096;
const LARGEST_FRAME: usize = 1 << 30;

/// A request whose answer is still owed. Kafka answers in order.
struct Owed {
    request: Request,
    sent_at: Nanos,
    /// The answer, when the proxy gives it in the broker's place.
    rejection: Option<Bytes>,
}

pub async fn relay(link: &Arc<Link>, mut client: TcpStream, mut broker: TcpStream) -> Result<()> {
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let one_way = nanos(link.shared.rules.rtt) / 2;
    let (from_client, mut to_client) = client.split();
    let (from_broker, mut to_broker) = broker.split();
    let (requests_in, mut requests) = mpsc::channel(WINDOW);
    let (responses_in, mut responses) = mpsc::channel(WINDOW);
    let (owe, mut owed) = mpsc::unbounded_channel();

    let forward = async {
        while let Some((sent_at, frame)) = requests.recv().await {
            let request = Request::parse(&frame)?;
            let error = request
                .is_commit()
                .then(|| link.commit_requested())
                .flatten();
            let rejection = error.map(|error| request.rejection(error)).transpose()?;
            let passes = rejection.is_none();
            if request.expects_answer()? {
                let _ = owe.send(Owed {
                    request,
                    sent_at,
                    rejection,
                });
            }
            if passes {
                wait_until(sent_at + one_way).await;
                to_broker.write_all(&frame).await?;
            }
        }
        Ok(())
    };
    let answer = async {
        let mut early = None;
        loop {
            let next = tokio::select! {
                biased;
                next = owed.recv() => next,
                // With nothing owed, this is how a broker that hangs up is noticed.
                response = responses.recv(), if early.is_none() => {
                    early = Some(response.ok_or(Error::from(ErrorKind::UnexpectedEof))?);
                    continue;
                }
            };
            let Some(Owed {
                request,
                sent_at,
                rejection,
            }) = next
            else {
                return Ok(());
            };
            let (answered_at, frame) = match rejection
                .map(|frame| (sent_at + one_way, frame))
                .or_else(|| early.take())
            {
                Some(response) => response,
                None => responses
                    .recv()
                    .await
                    .ok_or(Error::from(ErrorKind::UnexpectedEof))?,
            };
            let frame = request.redirect(frame, |address| link.port_for(address))?;
            wait_until(answered_at + one_way).await;
            if request.is_commit() {
                link.commit_answered(request.commit_error(&frame)?, clock::now() - sent_at);
            }
            to_client.write_all(&frame).await?;
        }
    };
    tokio::select! {
        result = forward => result,
        result = answer => result,
        () = receive(from_client, requests_in) => Ok(()),
        () = receive(from_broker, responses_in) => Ok(()),
    }
}

/// Passes on each frame, length included, with its time of arrival. At end of file it hangs up
/// the channel but never returns, so that frames in flight are still delivered.
async fn receive(source: impl AsyncRead + Unpin, frames: mpsc::Sender<(Nanos, Bytes)>) {
    let mut source = BufReader::new(source);
    while let Ok(length) = source.read_u32().await
        && length as usize <= LARGEST_FRAME
    {
        let mut frame = BytesMut::zeroed(4 + length as usize);
        frame[..4].copy_from_slice(&length.to_be_bytes());
        if source.read_exact(&mut frame[4..]).await.is_err()
            || frames.send((clock::now(), frame.freeze())).await.is_err()
        {
            break;
        }
    }
    drop(frames);
    std::future::pending().await
}

/// Tokio's timer rounds up to whole milliseconds, which would turn a 2 ms round trip into 4.
async fn wait_until(instant: Nanos) {
    if clock::now() < instant {
        let _ = tokio::task::spawn_blocking(move || clock::sleep_until(instant)).await;
    }
}
