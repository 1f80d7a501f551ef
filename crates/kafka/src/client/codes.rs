//! Kafka's error codes by name.

use std::ffi::CStr;

use rdkafka::bindings::rd_kafka_err2name;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;

pub const FENCED: i16 = RDKafkaRespErr::RD_KAFKA_RESP_ERR__FENCED as i16;

pub fn of(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)
}

/// Such as `REBALANCE_IN_PROGRESS`. The client's own errors start with an underscore.
pub fn name(code: i16) -> String {
    match RDKafkaRespErr::try_from(i32::from(code)) {
        // SAFETY: librdkafka returns a static or thread-local C string, copied here at once.
        Ok(error) => unsafe { CStr::from_ptr(rd_kafka_err2name(error)) }
            .to_string_lossy()
            .into(),
        Err(_) => format!("ERROR_{code}"),
    }
}

/// Every error that a broker can answer with.
pub fn broker_errors() -> impl Iterator<Item = (i16, String)> {
    let known = |code: &i16| RDKafkaRespErr::try_from(i32::from(*code)).is_ok();
    let named = (1..200).filter(known).map(|code| (code, name(code)));
    named.filter(|(_, name)| !name.starts_with("ERR_"))
}

pub fn by_name(name: &str) -> Option<i16> {
    broker_errors()
        .find(|(_, known)| known == name)
        .map(|(code, _)| code)
}
