//! `sandbox prepare --remove`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use strum::IntoEnumIterator;

use crate::base::text;
use crate::cli::consent::Consent;
use crate::cli::output;
use crate::sandbox::dependencies::Tested;
use crate::sandbox::prepare::Store;
use crate::sandbox::{Ecosystem, toolchains};

/// The target itself may be gone by now.
pub fn run(target: &Path, only: &[Ecosystem], consent: Consent) -> Result<ExitCode> {
    let target =
        target.canonicalize().or_else(|_| std::path::absolute(target)).context("cannot find the target")?;
    let dir = Store::directory(&target)?;
    let wanted = Ecosystem::iter().filter(|it| only.is_empty() || only.contains(it));
    let present: Vec<_> = wanted.filter(|it| dir.join(it.to_string()).exists()).collect();
    let has_tests = only.is_empty() && dir.join(Tested::FILE).exists();
    if present.is_empty() && !has_tests {
        output::line(format_args!("Nothing is prepared for {}.", text::path(&target)))?;
    } else {
        let names = present.iter().map(Ecosystem::to_string).chain(has_tests.then(|| Tested::FILE.into()));
        for name in names {
            output::line(format_args!("delete {}", text::path(&dir.join(name))))?;
        }
        consent.require("Go ahead?")?;
        let store = Store::open(&target)?;
        present.into_iter().try_for_each(|ecosystem| store.remove(ecosystem))?;
        if has_tests {
            store.forget_tests()?;
        }
    }
    if only.is_empty() {
        toolchains::forget(&target)?;
    }
    Ok(ExitCode::SUCCESS)
}
