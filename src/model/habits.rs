//! What a trial without faults shows of a service. The other trials go by it.

use serde::{Deserialize, Serialize};

use commitbench_core::yields::Yields;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServiceProfile {
    pub yields: Yields,
}
