//! Documents: the files in the run's directory.

use std::cmp::Reverse;
use std::path::Path;

use super::common::file_content;
use super::definition::{Command, Definition, Layout, RowText, Tab};
use super::{Sort, common};
use crate::audit::run::inventory::RunFile;
use crate::audit::run::layout;
use crate::base::text;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::event::{Effect, FileRequest};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, flat, grouped};
use crate::deck::widgets::badges;
use crate::review::filter::{Field, Values, words};

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "documents", description: "Documents and artifacts" }),
    tab: Tab::Own("Documents"),
    scopes: &["documents"],
    hints: &[
        Action::Open,
        Action::Zoom,
        Action::Raw,
        Action::Related,
        Action::Edit,
        Action::Copy,
        Action::Filter,
        Action::Sort,
        Action::Palette,
        Action::Quit,
    ],
    layout: Layout { first_width: Some(32), focused_height: 30, ..Layout::DEFAULT },
    title: |app| common::counted(app, "Documents", true),
    groups,
    empty_text: |_| "The run has no files yet.".into(),
    sorts: &[Sort::Name, Sort::Newest],
    filter_values,
    row,
    detail_title: |app, _| Some(text::path(&selected(app)?.path)),
    detail: |page, app, _| file_content::compose(page, app, selected(app).is_some_and(RunFile::is_markdown)),
    file: |app| selected(app).cloned().map(FileRequest::RunFile),
    links,
    can_copy: file_content::can_copy,
    copy: file_content::copy,
    edit,
    ..Definition::DEFAULT
};

fn selected(app: &App) -> Option<&RunFile> {
    if let Key::File(path) = app.selected()? { app.open.run.inventory().file(path) } else { None }
}

fn groups(app: &App) -> Vec<Group> {
    let mut files: Vec<&RunFile> = app.open.run.inventory().files.iter().collect();
    if app.nav.sort() == Some(Sort::Newest) {
        files.sort_by_key(|file| Reverse(file.modified));
        return flat(files.into_iter().map(|file| Key::File(file.path.clone())));
    }
    files.sort_by_key(|file| file.path != std::path::Path::new(layout::REPORT));
    let group = |file: &RunFile| match file.agent() {
        Some(_) => (2, "artifacts and agents' files".into()),
        None if file.is_markdown() => (0, "documents".into()),
        None => (1, "data".into()),
    };
    grouped(files.into_iter().map(|file| (group(file), Key::File(file.path.clone()))))
}

fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    let Key::File(path) = key else { return None };
    app.open.run.inventory().file(path).map(|file| {
        let name = path.strip_prefix(layout::AGENTS).unwrap_or(path);
        (
            vec![theme.span("muted", format!("{:>8}  ", badges::size(file.size)))],
            vec![text::path(name).into()],
        )
    })
}

fn filter_values<'a>(_: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::File(path), None | Some(Field::Path | Field::Agent)) => words([text::path(path)]),
        _ => Vec::new(),
    }
}

fn links(app: &App) -> Vec<Key> {
    let (run, Some(file)) = (&app.open.run, selected(app)) else { return Vec::new() };
    let owner = file.agent().map(|id| Key::Agent(id.to_string_lossy().into()));
    let citing = run
        .units()
        .iter()
        .filter(|unit| common::artifacts(unit).any(|artifact| Path::new(artifact.raw()) == file.path));
    owner
        .into_iter()
        .chain(citing.flat_map(|unit| [Key::Unit(unit.id.clone())].into_iter().chain(common::results(unit))))
        .collect()
}

fn edit(app: &App) -> anyhow::Result<Effect> {
    match selected(app) {
        Some(file) => Ok(Effect::EditRunFile { path: file.path.clone(), line: None }),
        None => common::edit(app),
    }
}
