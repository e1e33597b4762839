//! The flags that take a directory into the sandbox and bring files out of it.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::sandbox::{Error, Keep, Launch};

#[derive(Default, clap::Args)]
#[command(group = clap::ArgGroup::new("destination").args(["scratch", "artifacts"]).multiple(true))]
pub struct Evidence {
    /// Copy this directory's contents into /scratch first
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Bring this file out of /scratch afterwards, if the command wrote it; may be repeated
    #[arg(long, value_name = "FILE", requires = "destination")]
    keep: Vec<String>,
    /// Where kept files go; nothing in it is overwritten [default: for --scratch RUN/agents/ID/scratch,
    /// RUN/agents/ID/artifacts]
    #[arg(long, value_name = "DIR", requires = "keep")]
    artifacts: Option<PathBuf>,
}

impl Evidence {
    pub fn launch(self, command: Vec<OsString>, overlay: Option<PathBuf>) -> Result<Launch, Error> {
        let Self { scratch, keep: files, artifacts } = self;
        let keep = match (artifacts, &scratch) {
            (Some(artifacts), _) => Some(Keep { files, artifacts }),
            (None, Some(scratch)) if !files.is_empty() => Some(Keep::beside(scratch, files)?),
            (None, _) => None,
        };
        Ok(Launch { command, scratch, keep, overlay, ..Launch::default() })
    }
}
