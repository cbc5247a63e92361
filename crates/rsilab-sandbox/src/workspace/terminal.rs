//! The settings of a workspace's machine. A task's dataset stores them, and an adapter reads them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terminal {
    pub workdir: String,
    pub test_seconds: f64,
    pub variables: BTreeMap<String, String>,
    pub image: Option<String>,
}

impl Default for Terminal {
    fn default() -> Self {
        Self { workdir: "/app".to_owned(), test_seconds: 600.0, variables: BTreeMap::new(), image: None }
    }
}
