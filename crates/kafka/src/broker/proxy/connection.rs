//! Relays one connection. Each direction is a delay line of half the added round trip, so
//! requests overlap in flight, and one sent just before a crash still arrives.

use std::io::{Error, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use super::frames::{Request, next_frame};
use super::like_kafka::{self, Fetcher};
use super::tap::Tap;
use super::translate::Translator;
use super::upstream::Stream;
use crate::broker::proxy::ProxyRules;
use commitbench_core::os::clock;
use commitbench_core::os::runtime::wait_until;
use commitbench_core::time::{Nanos, nanos};

/// Frames in flight in one direction, beyond which the sender feels back-pressure.
const WINDOW: usize = 4096;
/// Bounds how much of a stall is made up for, and so how early a frame can arrive.
const MOST_CREDIT: Nanos = 200_000;

/// Half of the added round trip. A timer wakes its thread late, so each wait is shortened by
/// what the one before ran over. That keeps the mean at the stated time.
struct Delay {
    one_way: Nanos,
    overslept: AtomicU64,
}

impl Delay {
    /// Waits for a frame that set out at `from` to arrive.
    async fn pass(&self, from: Nanos) -> std::io::Result<()> {
        let credit = self
            .overslept
            .load(Relaxed)
            .min(self.one_way / 2)
            .min(MOST_CREDIT);
        let until = from + self.one_way - credit;
        if clock::now() < until {
            wait_until(until).await?;
            self.overslept
                .store(clock::now().saturating_sub(until), Relaxed);
        }
        Ok(())
    }
}

pub async fn relay(
    tap: &Tap,
    mut client: TcpStream,
    broker: Box<dyn Stream>,
    address: &str,
    port_for: impl Fn(&str) -> Result<u16>,
) -> Result<()> {
    client.set_nodelay(true)?;

    let one_way = nanos(tap.wire.rules.rtt.0) / 2;
    let delay = Delay {
        one_way,
        overslept: 0.into(),
    };
    let (from_client, mut to_client) = client.split();
    let (from_broker, mut to_broker) = tokio::io::split(broker);
    let (requests_in, mut requests) = mpsc::channel(WINDOW);
    let (responses_in, mut responses) = mpsc::channel(WINDOW);
    let (owe, mut owed) = mpsc::unbounded_channel();
    let client_is_gone = &AtomicBool::new(false);

    let take_requests = async move {
        let mut from_client = BufReader::new(from_client);
        while let Some((sent_at, frame)) = next_frame(&mut from_client).await {
            let request = in_real_names(tap, Request::parse(frame)).await?;
            let Some(mut asked) = tap.requested(request, sent_at)? else {
                continue;
            };
            let permits = tap.admit_write(&mut asked)?;
            let is_passed_on =
                asked.own_answer.is_none() && !Fetcher::answers(&tap.wire, &asked.request);
            let (passing, is_last) = (is_passed_on.then(|| asked.clone()), asked.drops_answer);
            if asked.request.expects_answer() {
                let _ = owe.send(asked);
            }
            if let Some(asked) = passing {
                requests_in
                    .send((asked, permits))
                    .await
                    .map_err(|_| Error::from(ErrorKind::BrokenPipe))?;
            }
            if is_last {
                // What the client sends from here on is lost with the connection.
                std::future::pending::<()>().await;
            }
        }
        client_is_gone.store(true, Relaxed);
        anyhow::Ok(())
    };
    let forward = async {
        let mut busy_until = 0;
        'requests: while let Some((asked, permits)) = requests.recv().await {
            delay.pass(asked.sent_at).await?;
            if !is_served_before_close(busy_until, client_is_gone).await? {
                break;
            }
            for permit in permits {
                if !permit.await {
                    break 'requests;
                }
            }
            to_broker.write_all(&asked.outgoing).await?;
            busy_until = clock::now() + asked.delay;
        }
        tokio::time::sleep(ProxyRules::LINGER).await;
        anyhow::Ok(())
    };
    let take_responses = async move {
        let mut from_broker = BufReader::new(from_broker);
        while let Some(response) = next_frame(&mut from_broker).await {
            responses_in.send(response).await?;
        }
        drop(responses_in);
        // Answers in flight are still delivered.
        std::future::pending().await
    };
    let answer = async {
        let hung_up = || Error::from(ErrorKind::UnexpectedEof);
        let mut fetcher = Fetcher::default();
        loop {
            let next = tokio::select! {
                biased;
                Some(next) = owed.recv() => next,
                // With nothing owed, this is how a broker that hangs up is noticed.
                _ = responses.recv() => return Err(hung_up().into()),
            };
            let (answered_at, frame) = match next.own_answer.clone() {
                Some(answer) => (next.sent_at + one_way, answer),
                None if Fetcher::answers(&tap.wire, &next.request) => {
                    delay.pass(next.sent_at).await?;
                    let answer = fetcher.answer(&tap.wire, &next.request, address).await?;
                    (clock::now(), answer)
                }
                None => match responses.recv().await {
                    Some(response) => response,
                    None => return tap.hung_up().and(Err(hung_up().into())),
                },
            };
            let frame =
                like_kafka::keep_commits(&tap.wire, &tap.group, &next, next.completed(frame)?)?;
            let (frame, left_at) = (
                next.request.redirect(frame, &port_for)?,
                answered_at + next.delay,
            );
            let arrived_at = match client_is_gone.load(Relaxed) {
                true => clock::now().max(left_at + one_way),
                false => delay.pass(left_at).await.map(|()| clock::now())?,
            };
            tap.answered(&next, &frame, arrived_at, address)?;
            if next.drops_answer {
                return Ok(());
            }
            let frame = in_own_names(tap, &next.request, frame)?;
            // A dead client's requests are still on their way, so this failure ends nothing.
            let _ = to_client.write_all(&frame).await;
        }
    };
    tokio::select! {
        result = async { tokio::try_join!(take_requests, forward) } => result.map(drop),
        result = answer => result,
        result = take_responses => result,
    }
}

/// Also makes the topics that a program asks about, as its own cluster would have them.
async fn in_real_names(tap: &Tap, request: Request) -> Result<Request> {
    let Some(namespace) = &tap.wire.namespace else {
        return Ok(request);
    };
    let mut translator = Translator::new(namespace, &tap.group);
    let request = translator.request(request)?;
    for topic in translator.to_make {
        let namespace = Arc::clone(namespace);
        // If the cluster forbids it, the program is told that there is no such topic.
        let _ = tokio::task::spawn_blocking(move || namespace.make(&topic)).await;
    }
    match &namespace.shift {
        Some(shift) => shift.request(request, &tap.wire.topic),
        None => Ok(request),
    }
}

fn in_own_names(tap: &Tap, request: &Request, mut answer: Bytes) -> Result<Bytes> {
    let Some(namespace) = &tap.wire.namespace else {
        return Ok(answer);
    };
    if let Some(shift) = &namespace.shift {
        answer = shift.answer(request, answer, &tap.wire.topic)?;
    }
    Translator::new(namespace, &tap.group).answer(request, answer)
}

/// Kafka serves one request of a connection at a time, and drops those still waiting when it closes.
async fn is_served_before_close(busy_until: Nanos, client_is_gone: &AtomicBool) -> Result<bool> {
    while clock::now() + nanos(ProxyRules::LINGER) < busy_until {
        if client_is_gone.load(Relaxed) {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    wait_until(busy_until).await?;
    Ok(true)
}
