//! What prepared dependencies add to a launch, as directories of the host and their places in the sandbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// auditdeck wrote every one of these directories, so they hold only files, directories and symlinks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Additions {
    /// Always read-only, and outside `/src` and `/scratch`.
    pub mounts: Vec<Placed>,
    /// Directories whose files show in `/src` wherever the source has none of the same name.
    pub beneath_source: Vec<PathBuf>,
    /// Directories below `/src`, such as `node_modules`. Each hides the source's own, and is writable if `/src` is.
    pub packages: Vec<Placed>,
    pub caches: Vec<Cache>,
    /// Builds of the project itself that are left out, because they were made from other source files.
    pub outdated: Vec<Rebuild>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    pub source: PathBuf,
    pub inside: PathBuf,
}

/// A compiler's cache, below `/scratch`. It is always writable, and changes to it are thrown away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cache {
    /// A file of an earlier layer hides that of a later one.
    pub layers: Vec<PathBuf>,
    pub inside: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rebuild {
    /// The ecosystem's name, for messages.
    pub name: String,
    /// A shell script that builds the project again. It starts in `/src`, which must be writable.
    pub script: String,
}
