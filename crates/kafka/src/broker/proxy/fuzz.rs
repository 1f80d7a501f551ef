//! Everything that the proxy does with a request and its answer, for the fuzzer.

use bytes::Bytes;

use super::frames::{Request, Watched};
use super::guard::Guard;

/// The first byte gives the request's length, and the rest after the request is its answer.
pub fn exchange(data: &[u8]) {
    let Some((request, answer)) = data
        .split_first()
        .and_then(|(&length, rest)| rest.split_at_checked(length.into()))
    else {
        return;
    };
    let frame = |body: &[u8]| Bytes::from([&(body.len() as u32).to_be_bytes(), body].concat());
    let (request, answer, topic) = (
        Request::parse(frame(request)),
        frame(answer),
        Watched::new("t"),
    );
    let _ = (
        request.software(),
        request.expects_answer(),
        request.refusal_of_version(),
    );
    let _ = (
        request.transaction_end(),
        request.join(),
        request.client_id(),
        request.committed(&answer, "t"),
        request.fetches(&topic),
    );
    if request.is_commit() {
        let _ = (request.offsets("t"), request.commit_error(&answer));
    }
    let _ = (
        request.rejection(27),
        request.missing_topics(&answer, &topic),
    );
    let guard = Guard::new("own".into(), Vec::new());
    let _ = (guard.admit(&request), guard.answered(&request, &answer));
    let _ = request.assignment(&answer, &topic, "broker:9092");
    let _ = request.redirect(answer, |_| Ok(9092));
}
