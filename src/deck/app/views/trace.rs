//! The trace of one record: its cited places, each shown in the source.

use ratatui::text::Span;

use super::definition::{Definition, Layout, RowText};
use super::{View, common};
use crate::audit::run::findings::{Citation, Finding};
use crate::audit::run::layout::FINDINGS;
use crate::audit::source::highlight::{Class, Tokens};
use crate::deck::app::action::Action;
use crate::deck::app::event::{Content, Effect, FileRequest};
use crate::deck::app::{App, Focus};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, List, under};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap;
use crate::deck::widgets::wrap::{WrapOptions, column};
use crate::review::filter::{Field, Values, words};

pub const VIEW: Definition = Definition {
    scopes: &["trace", "records"],
    hints: &[
        Action::Down,
        Action::Up,
        Action::Edit,
        Action::ScrollDetailDown,
        Action::Back,
        Action::Decide,
        Action::Note,
        Action::Copy,
        Action::Zoom,
        Action::Palette,
    ],
    layout: Layout { first_width: Some(32), focused_height: 24, ..Layout::DEFAULT },
    banner: |page, app| traced(app).into_iter().for_each(|it| page.styled("title", it.title.to_string())),
    title: |_| "Trace".into(),
    groups,
    empty_text: |_| "The record is no longer in the run.".into(),
    filter_values,
    row,
    source_file: Some(FINDINGS),
    detail_title,
    detail,
    file: |app| Some(FileRequest::Source(app.open.target.clone().ok()?, selected(app)?.file.clone()?)),
    perform,
    record: traced,
    copy: |app| Some(selected(app)?.location()),
    edit,
    ..Definition::DEFAULT
};

/// Lines on either side of the cited one. The editor shows the rest.
const CONTEXT: usize = 500;
const MAX_ROWS_FOR_A_LINE: usize = 8;

fn detail_title(app: &App, _: &Key) -> Option<String> {
    let location = selected(app)?.location();
    Some(match &app.viewer.content {
        Some(Ok(Content::Source { file, .. })) => {
            format!(
                "{location} {}",
                file.commit.as_ref().map_or("in the working tree".into(), |it| format!("at {}", it.short()))
            )
        }
        _ => location,
    })
}

fn detail(page: &mut DetailPage, app: &App, _: &Key) {
    let Some(step) = selected(app) else { return };
    step.description.iter().for_each(|description| page.text(description.raw()));
    let (file, lines) = match (&app.open.target, &app.viewer.content) {
        _ if step.file.is_none() => return,
        (Err(why), _) => return page.warning(format!("No source: {why}.")),
        (_, None) => return page.styled("muted", "Reading…"),
        (_, Some(Err(why))) => return page.warning(format!("No source: {why:#}.")),
        (_, Some(Ok(Content::Source { file, lines }))) => (file, lines),
        (_, Some(Ok(_))) => return,
    };
    file.warnings.iter().for_each(|warning| page.warning(warning));
    let cited = step.line.map(|line| line as usize);
    if let Some(line) = cited.filter(|line| !(1..=lines.len()).contains(line)) {
        page.warning(format!(
            "Line {line} does not exist: the file has {}.",
            crate::base::text::count(lines.len(), "line")
        ));
    }
    page.lines.push(page.theme.span("border", "─".repeat(page.width.into())).into());
    page.pin();

    let same_file =
        traced(app).into_iter().flat_map(|record| record.citations()).filter(|other| other.file == step.file);
    let also_cited: Vec<usize> = same_file.filter_map(|other| Some(other.line? as usize)).collect();
    let centre = cited.unwrap_or(1).min(lines.len());
    let digits = lines.len().to_string().len();
    for (tokens, number) in lines.iter().zip(1..).skip(centre.saturating_sub(CONTEXT)).take(2 * CONTEXT) {
        let (sign, style) = match Some(number) == cited {
            true => ('▸', "heading"),
            false if also_cited.contains(&number) => ('•', "label"),
            false => (' ', "muted"),
        };
        let gutter = page.theme.span(style, format!("{sign} {number:digits$}  "));
        let options = WrapOptions::code(page.width, digits as u16 + 4).at_most(MAX_ROWS_FOR_A_LINE);
        let mut rows = wrap::wrap([gutter].into_iter().chain(coloured(page, tokens)), options);
        if number == centre {
            page.anchor = Some(page.lines.len());
        }
        if Some(number) == cited {
            rows.iter_mut().for_each(|row| row.style = page.theme.style("source.cited"));
        }
        page.lines.extend(rows);
    }
}

fn coloured(page: &DetailPage, tokens: &Tokens) -> Vec<Span<'static>> {
    let span = |(class, text): &(Class, String)| match class {
        Class::Plain => text.clone().into(),
        class => page.theme.span(&format!("syntax.{class}"), text),
    };
    tokens.iter().map(span).collect()
}

/// Shows the trace of the current record.
pub fn start(app: &mut App) {
    app.views.traced = app.current_record().map(|record| record.fingerprint.clone());
    *app.nav.list_of(View::Trace) = List::default();
    app.enter(View::Trace);
}

fn traced(app: &App) -> Option<&Finding> {
    app.open.own_record(app.views.traced.as_ref()?)
}

fn step(app: &App, index: usize) -> Option<&Citation> {
    traced(app)?.citations().nth(index)
}

fn selected(app: &App) -> Option<&Citation> {
    if let Key::Index(index) = app.selected()? { step(app, *index) } else { None }
}

fn groups(app: &App) -> Vec<Group> {
    let (steps, all) = traced(app).map_or((0, 0), |record| (record.trace.len(), record.citations().count()));
    vec![under("trace", (0..steps).map(Key::Index)), under("evidence", (steps..all).map(Key::Index))]
}

fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    let Key::Index(index) = key else { return None };
    step(app, *index).map(|step| {
        let kind = step.kind.as_ref().map(ToString::to_string).unwrap_or_default();
        let scope = step.scope.as_ref().map(|scope| format!("  {scope}")).unwrap_or_default();
        (column(theme.span("label", kind), 11), vec![step.location().into(), theme.span("muted", scope)])
    })
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Index(index), None | Some(Field::Path)) => words(step(app, *index).map(|step| step.location())),
        _ => Vec::new(),
    }
}

fn edit(app: &App) -> anyhow::Result<Effect> {
    selected(app).map_or_else(|| common::edit(app), |step| common::edit_source(app, Some(step)))
}

fn perform(app: &mut App, action: Action) -> bool {
    match action {
        Action::Left => app.list_mut().step(-1),
        Action::Right => app.list_mut().step(1),
        Action::Open if app.nav.focus == Focus::Detail && selected(app).is_some() => {
            app.perform(Action::Edit)
        }
        _ => return false,
    }
    true
}
