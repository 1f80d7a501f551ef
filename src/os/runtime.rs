//! The one async runtime, for the proxy and the admin client.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use tokio::runtime::Runtime;

pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map_err(|error| anyhow!("cannot start the async runtime: {error}"))
}
