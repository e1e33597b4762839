//! Sandbox settings that follow a target into a copy of it, and a receipt into its rerun.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::sandbox::{
    self, Attachment, BackendKind, Choices, Freshness, LimitChoices, Proof, Settings, Toolchain, Variable,
};
use crate::{files, paths, text};

/// Of `sandbox.toml`, what a proof does not tell.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    runtime: Option<String>,
    wrapper: Option<PathBuf>,
    env: Vec<Variable>,
    allow_weaker_limits: Option<bool>,
    target: BTreeMap<PathBuf, Section>,
}

/// The settings of `target`, with `copy` mounted in its place.
pub fn for_copy(target: &Path, copy: &Path, mut flags: Choices, attachment: Attachment) -> Result<Settings> {
    let own = Settings::load(Some(target), flags.clone())?;
    // The sandbox passes over programs in what it mounts, which is now only the copy.
    for folder in env::split_paths(&paths::absolute_search_path()) {
        let programs = ["bwrap", "docker", "podman"].map(|name| folder.join(name));
        if let Some(found) =
            programs.iter().find(|it| it.canonicalize().is_ok_and(|it| it.starts_with(target)))
        {
            bail!("{} lies in the target; take its folder off PATH", text::path(found));
        }
    }
    let sections = sections_for(target)?;
    if !sections.is_empty() {
        let proven = sandbox::prove(&own, attachment, Freshness::CachedWithoutWarnings)?;
        if let Some(obstacle) = &proven.proof().obstacle {
            bail!("{obstacle}");
        }
        flags.backend = Some(proven.proof().backend);
        for section in sections.into_iter().rev() {
            let wrapper = section.wrapper.filter(|_| flags.backend == Some(BackendKind::Wrapper));
            let runtime = section.runtime.filter(|_| flags.backend != Some(BackendKind::Bubblewrap));
            flags.wrapper = flags.wrapper.or(wrapper.map(|path| paths::expand_home(&path)));
            flags.runtime = flags.runtime.or(runtime);
            flags.allow_weaker_limits = flags.allow_weaker_limits.or(section.allow_weaker_limits);
            flags.env.splice(..0, section.env);
        }
        flags = like(proven.proof(), flags);
    }
    Ok(Settings::load(Some(copy), flags)?)
}

fn sections_for(target: &Path) -> Result<Vec<Section>> {
    let path = paths::config_dir().map(|folder| folder.join("sandbox.toml"));
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(Vec::new()) };
    let read = || anyhow::Ok(toml::from_str::<Section>(&files::decode(fs::read(&path)?).text)?);
    let all = read().with_context(|| format!("cannot read {}", text::path(&path)))?.target;
    let is_target = |key: &Path| paths::expand_home(key).canonicalize().is_ok_and(|key| key == target);
    Ok(all.into_iter().filter(|(key, _)| is_target(key)).map(|(_, section)| section).collect())
}

/// `flags`, with the backend, toolchain and limits of `proof` wherever they choose none.
pub fn like(proof: &Proof, mut flags: Choices) -> Choices {
    if flags.wrapper.is_none() && flags.image.is_none() && flags.runtime.is_none() {
        flags.backend.get_or_insert(proof.backend);
    }
    if let Some(Toolchain::Image { name, .. }) = &proof.toolchain
        && flags.wrapper.is_none()
        && flags.backend.is_none_or(|backend| backend == proof.backend)
    {
        flags.backend = Some(proof.backend);
        flags.image.get_or_insert_with(|| name.clone());
    }
    if let Some(Toolchain::Host { extra } | Toolchain::Image { extra, .. }) = &proof.toolchain {
        flags.toolchain.extend(extra.iter().cloned());
    }
    let (chosen, earlier) = (flags.limits, proof.limits);
    flags.limits = LimitChoices {
        cpu: chosen.cpu.or(Some(earlier.cpu)),
        memory: chosen.memory.or(Some(earlier.memory)),
        processes: chosen.processes.or(Some(earlier.processes)),
        file_size: chosen.file_size.or(Some(earlier.file_size)),
        disk: chosen.disk.or(Some(earlier.disk)),
        wall_clock: chosen.wall_clock.or(Some(earlier.wall_clock)),
        keep_file: chosen.keep_file.or(Some(earlier.keep_file)),
        keep_total: chosen.keep_total.or(Some(earlier.keep_total)),
    };
    flags
}
