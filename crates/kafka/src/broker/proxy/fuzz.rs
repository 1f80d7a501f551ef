//! Everything that the proxy does with a request and its answer, for the fuzzer.

use bytes::Bytes;

use super::frames::{Request, Watched};
use super::namespace::Namespace;
use super::shift::Shift;
use super::translate::Translator;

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
        Watched::new("t", "t"),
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
    let _ = (request.rejection(27), request.learn_id(&answer, &topic));
    let namespace = Namespace::example();
    let mut translator = Translator::new(&namespace, "group");
    let _ = translator.request(request.clone());
    let _ = translator.answer(&request, answer.clone());
    let shift = Shift::random();
    let _ = shift.request(request.clone(), &topic);
    let _ = shift.answer(&request, answer.clone(), &topic);
    let _ = request.assignment(&answer, &topic, "broker:9092");
    let _ = request.redirect(answer, |_| Ok(9092));
}
