//! How the target comes to be at `/src`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Tree {
    #[default]
    #[strum(to_string = "the target itself")]
    Bound,
    #[strum(to_string = "an overlay on the target")]
    Overlay,
    #[strum(to_string = "a copy of the target")]
    Copy,
}

/// How a sandbox makes a directory that is writable, or that has the files of several directories of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layering {
    Overlay,
    Copy,
}
