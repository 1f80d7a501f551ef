//! A built-in handler, whose effect is its own entry in the ledger.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::definition::{Effects, Found};
use crate::control::Control;
use crate::history::WorkerId;
use crate::model::habits::Step;

/// Holds the path of the trial's control words.
pub struct Handler(pub PathBuf);

impl Effects for Handler {
    fn read(&mut self, _: Duration, _: &mut dyn FnMut(Found)) -> Result<bool> {
        Ok(true)
    }

    fn stall(&mut self, _: WorkerId, _: &Step) -> Result<bool> {
        Control::open(&self.0)?.hold(true);
        Ok(true)
    }

    fn release(&mut self, _: WorkerId) -> Result<()> {
        Control::open(&self.0).map(|control| control.hold(false))
    }
}
