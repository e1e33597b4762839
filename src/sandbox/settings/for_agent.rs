//! The settings of a coding agent's container.

use super::Settings;
use crate::sandbox::types::{BackendKind, Environment, Limits};

impl Settings {
    /// Of the target's sandbox only the target, the consent to weaker limits and the policy's rules on programs stay.
    pub(in crate::sandbox) fn for_agent(&self, environment: Environment, limits: Limits) -> Self {
        Self {
            backend: BackendKind::Bubblewrap,
            environment,
            toolchain: Vec::new(),
            prepared: Default::default(),
            services: Default::default(),
            limits,
            writable: false,
            ..self.clone()
        }
    }
}
