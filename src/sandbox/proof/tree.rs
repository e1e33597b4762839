//! Judges `/src`, and the other places that are overlays or copies.

use std::path::Path;

use super::Judgement::{self, Fail, Pass, Unevaluated};
use super::isolation::some;
use super::probe::ProbeResult;
use crate::sandbox::host::mountinfo;
use crate::sandbox::types::{TARGET, Tree};

/// What came of the probe's write in a place that is meant to be writable.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Write {
    Done,
    Failed,
    /// The place is on a file system of the host, or on one that is neither a tmpfs nor an overlay.
    Untried,
}

pub struct Place<'a> {
    pub path: &'a str,
    pub write: Write,
    /// The write took space from `/scratch`.
    pub shares_scratch: bool,
    pub device: &'a str,
    pub size: u64,
}

impl<'a> Place<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let [write, space, device, blocks, block, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let size = blocks.parse::<u64>().ok()?.checked_mul(block.parse().ok()?)?;
        Some(Self { path, write: write.parse().ok()?, shares_scratch: space == "scratch", device, size })
    }
}

impl ProbeResult {
    pub fn is_layered_and_writable(&self, place: &Path) -> bool {
        self.plan.view.layered.iter().any(|dir| dir.writable && dir.inside == place)
    }

    /// Every writable overlay or copy. `None` unless the probe described them all.
    pub fn places(&self) -> Option<Vec<Place<'_>>> {
        let places: Vec<_> = self.inside.all("place").filter_map(Place::parse).collect();
        (places.len() == self.plan.view.layered.iter().filter(|dir| dir.writable).count()).then_some(places)
    }

    /// Nothing that the command does changes the target, or anything else that `/src` and the caches are made of.
    pub fn target_readonly(&self) -> Judgement {
        let (mounts, view) = (self.mounts(), &self.plan.view);
        let mut writable = Self::writable_mounts(&mounts, Path::new(TARGET));
        writable.retain(|place| !self.is_layered_and_writable(place.as_ref()));
        writable.dedup();
        let inode = view.mounts.first().map(|target| target.identity.1.to_string());
        let kind = mountinfo::holding(&mounts, Path::new(TARGET)).map(|mount| mount.kind.as_str());
        let is_another = match view.tree() {
            // A virtual machine's shared directory has inodes of its own.
            Tree::Bound => self.outside.is_some() && self.inside.one("source") != inode.as_deref(),
            Tree::Overlay => kind != Some("overlay"),
            Tree::Copy => view.is_writable() && kind != Some("tmpfs"),
        };
        let Some(places) = self.places() else {
            return Unevaluated("it has no `stat` to tell file systems apart".into());
        };
        let with = |write| places.iter().filter(|it| it.write == write).map(|it| it.path).collect::<Vec<_>>();
        let (untried, failed, tree) = (with(Write::Untried), with(Write::Failed), view.tree());
        match self.inside.one("folder") {
            Some(TARGET) if mounts.is_empty() => Unevaluated("its mounts could not be read".into()),
            Some(TARGET) if !self.written_on_host.is_empty() => {
                Fail(format!("a write reached the host's {}", some(&self.written_on_host)))
            }
            Some(TARGET) if !untried.is_empty() => {
                Fail(format!("a write would reach the host from {}", some(&untried)))
            }
            Some(TARGET) if is_another && tree == Tree::Bound => Fail(format!("{TARGET} is not the target")),
            Some(TARGET) if is_another => Fail(format!("{TARGET} is not {tree}")),
            Some(TARGET) if !writable.is_empty() => Fail(format!("mounted writable: {}", some(&writable))),
            Some(TARGET) if !failed.is_empty() => Fail(format!("cannot be written: {}", some(&failed))),
            Some(TARGET) if view.is_writable() => Pass(format!(
                "{TARGET} is {tree}, and the working directory; a write there did not reach the host"
            )),
            Some(TARGET) if tree == Tree::Bound => {
                Pass(format!("{TARGET} is read-only, and the working directory"))
            }
            Some(TARGET) => Pass(format!("{TARGET} is {tree}, read-only, and the working directory")),
            other => Fail(format!("the working directory is {}, not {TARGET}", other.unwrap_or("unknown"))),
        }
    }
}
