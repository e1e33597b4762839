//! `sandbox prepare --remove`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use strum::IntoEnumIterator;

use crate::base::text;
use crate::cli::consent::Consent;
use crate::cli::output;
use crate::review::repro::CachedCheckouts;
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
    let checkouts = if only.is_empty() { CachedCheckouts::of(&target)? } else { None };
    // A record that cannot be read is forgotten too.
    let remembered =
        if only.is_empty() { toolchains::remembered(&target).unwrap_or_default() } else { Vec::new() };
    if present.is_empty() && remembered.is_empty() && !has_tests && checkouts.is_none() {
        output::line(format_args!("Nothing is prepared for {}.", text::path(&target)))?;
    } else {
        let names = present.iter().map(Ecosystem::to_string).chain(has_tests.then(|| Tested::FILE.into()));
        for path in names.map(|name| dir.join(name)).chain(checkouts.iter().flat_map(|it| it.paths.clone())) {
            output::line(format_args!("delete {}", text::path(&path)))?;
        }
        for dir in remembered {
            output::line(format_args!("forget the toolchain {}", text::path(&dir)))?;
        }
        consent.require("Go ahead?")?;
        let store = Store::open(&target)?;
        present.into_iter().try_for_each(|ecosystem| store.remove(ecosystem))?;
        if has_tests {
            store.forget_tests()?;
        }
        for path in checkouts.map(CachedCheckouts::remove).transpose()?.unwrap_or_default() {
            output::notice(format_args!("{} stays, because a reproduction is using it", text::path(&path)));
        }
    }
    if only.is_empty() {
        toolchains::forget(&target)?;
    }
    Ok(ExitCode::SUCCESS)
}
