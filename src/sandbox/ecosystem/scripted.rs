//! For an ecosystem that is driven by a script in its own language, which can use the package manager's libraries.
//!
//! The script gets the stage as its argument. The file `projects` lists the projects' directories as JSON, and the
//! directory with a project's number has copies of its files.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::job::{DOWNLOADS, Part, Step, WORK};
use super::paths::{dir_of, in_source, name};
use super::recipe::{Input, Recipe};

pub struct Script {
    pub interpreter: &'static str,
    pub name: &'static str,
    pub text: &'static str,
    /// The package manager, whose absence is then reported by name.
    pub manager: &'static str,
    pub manifest: &'static str,
}

/// One project's files, as the script gets them.
pub struct Project<'a> {
    pub dir: &'a Path,
    pub manifest: String,
    pub lock: Option<String>,
}

impl Script {
    /// The fetch fills `downloads`, and the build may fill `tree`.
    pub fn add_to<'a>(&self, recipe: &mut Recipe, input: Input<'a>) -> Result<Vec<Project<'a>>> {
        let dirs: Vec<_> = input.locks.iter().map(|lock| in_source(dir_of(lock))).collect();
        let mut files = vec![
            (PathBuf::from(self.name), self.text.to_owned()),
            ("projects".into(), serde_json::to_string(&dirs)?),
        ];
        let mut projects = Vec::new();
        for (number, path) in input.locks.iter().enumerate() {
            let lock = (name(path) != self.manifest).then(|| recipe.lock(input.target, path)).transpose()?;
            let manifest = recipe.lock(input.target, &path.with_file_name(self.manifest))?;
            let copies = PathBuf::from(number.to_string());
            files.push((copies.join(self.manifest), manifest.clone()));
            match &lock {
                Some(lock) => files.push((copies.join(name(path)), lock.clone())),
                None => recipe.note_unlocked(path),
            }
            projects.push(Project { dir: dir_of(path), manifest, lock });
        }
        let Recipe { fetch, build, .. } = recipe;
        fetch.set("DOWNLOADS", format!("{WORK}/downloads"));
        fetch.env.extend(input.mirror.map(|url| ("MIRROR".to_owned(), url.to_owned())));
        fetch.steps.push(Step::new("", [self.manager, "--version"]));
        fetch.bring_out(Part::Downloads, "downloads");
        build.set("DOWNLOADS", DOWNLOADS);
        build.bring_out(Part::Tree, "tree");
        for (job, stage) in [(fetch, "fetch"), (build, "install")] {
            job.files.extend(files.iter().cloned());
            job.steps.push(Step::new("", [self.interpreter, self.name, stage]));
        }
        Ok(projects)
    }
}
