//! The table that `external-store` writes. It is read once, when the trial has ended.

use std::time::Duration;

use anyhow::Result;

use super::definition::{Effects, Found};
use crate::store::Store;

impl Effects for Store {
    fn read(&mut self, _: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        self.each_effect(|id| found(Found::Effect(id)))
            .and(Ok(true))
    }
}
