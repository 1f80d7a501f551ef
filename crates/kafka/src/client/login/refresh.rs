//! Starts librdkafka clients, and keeps each one supplied with tokens.
//!
//! rdkafka's own hook runs only inside `poll`, which a blocked handler or an admin client never
//! calls, and it cannot pass extensions.

use std::ffi::{CStr, CString};
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use rdkafka::admin::AdminClient;
use rdkafka::bindings as native;
use rdkafka::config::{FromClientConfig, FromClientConfigAndContext};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use super::names::{extensions, is_for_tokens};
use super::source::Source;
use super::token::Token;
use crate::client::settings::Properties;
use commitbench_core::os::locked;

const LOOK: Duration = Duration::from_millis(500);

pub struct Handle(*mut native::rd_kafka_t);

// SAFETY: librdkafka's calls may come from any thread.
unsafe impl Send for Handle {}

/// Empty once the client is about to be destroyed.
type Slot = Mutex<Option<Handle>>;

pub struct LoggedIn<T> {
    client: T,
    slot: Arc<Slot>,
}

impl<T> Deref for LoggedIn<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T> Drop for LoggedIn<T> {
    fn drop(&mut self) {
        locked(&self.slot).take();
    }
}

pub trait HasHandle {
    fn handle(&self) -> Handle;
}

impl<C: ConsumerContext> HasHandle for BaseConsumer<C> {
    fn handle(&self) -> Handle {
        Handle(self.client().native_ptr())
    }
}

impl<C: ProducerContext> HasHandle for BaseProducer<C> {
    fn handle(&self) -> Handle {
        Handle(self.client().native_ptr())
    }
}

impl<C: ClientContext> HasHandle for AdminClient<C> {
    fn handle(&self) -> Handle {
        Handle(self.inner().native_ptr())
    }
}

/// In the place of rdkafka's `create`, for every client that may meet the user's cluster.
pub trait Open {
    fn open<T: FromClientConfig + HasHandle>(&self) -> Result<LoggedIn<T>>;

    fn open_with<C: ClientContext, T: FromClientConfigAndContext<C> + HasHandle>(
        &self,
        context: C,
    ) -> Result<LoggedIn<T>>;
}

impl Open for ClientConfig {
    fn open<T: FromClientConfig + HasHandle>(&self) -> Result<LoggedIn<T>> {
        log_in(self, without_source(self).create()?)
    }

    fn open_with<C: ClientContext, T: FromClientConfigAndContext<C> + HasHandle>(
        &self,
        context: C,
    ) -> Result<LoggedIn<T>> {
        log_in(self, without_source(self).create_with_context(context)?)
    }
}

fn entries(config: &ClientConfig) -> impl Iterator<Item = (String, String)> {
    // The map's own values have the secrets taken out.
    config
        .config_map()
        .into_keys()
        .filter_map(|key| Some((key.into(), config.get(key)?.into())))
}

/// The linked librdkafka has no HTTP client, and refuses the settings for one.
pub fn without_source(config: &ClientConfig) -> ClientConfig {
    entries(config)
        .filter(|(key, _)| !is_for_tokens(key))
        .collect()
}

fn log_in<T: HasHandle>(config: &ClientConfig, client: T) -> Result<LoggedIn<T>> {
    let slot = Arc::new(Mutex::new(Some(client.handle())));
    let logged_in = LoggedIn { client, slot };
    if let Some(source) = Source::of(&entries(config).collect()) {
        let first = source.token()?;
        give(&logged_in.slot, &first, &source.settings)?;
        let slot = Arc::downgrade(&logged_in.slot);
        std::thread::spawn(move || refresh(&slot, &source, first));
    }
    Ok(logged_in)
}

fn refresh(slot: &Weak<Slot>, source: &Source, mut given: Token) {
    let mut has_complained = false;
    while let Some(slot) = slot.upgrade() {
        if SystemTime::now() >= given.stale {
            match source
                .token()
                .and_then(|token| give(&slot, &token, &source.settings).and(Ok(token)))
            {
                Ok(token) => given = token,
                Err(error) if !std::mem::replace(&mut has_complained, true) => {
                    commitbench_core::os::say(format_args!(
                        "warning: the login was not renewed: {error:#}"
                    ));
                }
                Err(_) => {}
            }
        }
        drop(slot);
        std::thread::sleep(LOOK);
    }
}

fn give(slot: &Slot, token: &Token, settings: &Properties) -> Result<()> {
    let pairs = extensions(settings).flat_map(|(name, value)| [name, value]);
    let texts = pairs.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let mut pointers = Vec::from_iter(texts.iter().map(|text| text.as_ptr()));
    let value = CString::new(token.value.expose())?;
    let expires_ms = token
        .expires
        .duration_since(SystemTime::UNIX_EPOCH)?
        .as_millis() as i64;
    let mut complaint = [0_u8; 512];
    let held = locked(slot);
    let Some(Handle(client)) = &*held else {
        return Ok(());
    };
    // SAFETY: the client lives while the slot is locked and holds it. Every text outlives the call,
    // which copies them and writes at most the given length of complaint.
    let error = unsafe {
        native::rd_kafka_oauthbearer_set_token(
            *client,
            value.as_ptr(),
            expires_ms,
            c"commitbench".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            complaint.as_mut_ptr().cast(),
            complaint.len(),
        )
    };
    ensure!(
        error as i32 == 0,
        "the client refuses the token: {}",
        CStr::from_bytes_until_nul(&complaint)?.to_string_lossy()
    );
    Ok(())
}
