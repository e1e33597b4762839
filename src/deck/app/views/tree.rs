//! Coverage over the source tree: directories and files, with what the run cited and found in each.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::definition::{Definition, Layout, Tab};
use super::{Sort, View, common};
use crate::audit::run::Run;
use crate::audit::run::findings::Citation;
use crate::base::text::{self, UntrustedText};
use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::event::Effect;
use crate::deck::app::{App, Focus, list_panel};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, flat};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::{coverage as draw, wrap};
use crate::review::coverage::{Attention, Coverage, Mentions, NodeId, Order, SourceTree, Unknown};
use crate::review::filter::{Field, Values, words};
use crate::review::triage::Decisions;

pub const VIEW: Definition = Definition {
    tab: Tab::Under(View::Map),
    scopes: &["coverage"],
    hints: &[
        Action::Open,
        Action::ToggleTree,
        Action::Sort,
        Action::Filter,
        Action::Related,
        Action::Edit,
        Action::Zoom,
        Action::Palette,
        Action::Quit,
    ],
    layout: Layout { first_width: Some(45), focused_height: 55, unfocused_height: 15, ..Layout::DEFAULT },
    banner: |page, app| known(app).into_iter().for_each(|it| draw::legend(page, it.total())),
    title: |app| known(app).map_or("Source".into(), |it| format!("Source {}", it.tree.revision())),
    groups,
    empty_text: absence,
    sorts: &[Sort::Lines, Sort::Uncited, Sort::Name],
    filter_example: "a part of a path, or unseen, assigned, cited, lead or finding",
    filter_values,
    draw_list: Some(draw_list),
    detail_title: |app, _| selected(app).map(|(coverage, id)| path_of(coverage, id)),
    detail,
    perform,
    links,
    copy: |app| selected(app).map(|(coverage, id)| path_of(coverage, id)),
    edit,
    before_listing: request_if_outdated,
    ..Definition::DEFAULT
};

/// At first, directories are unfolded while the list stays within this.
const FIRST_ROWS: usize = 42;
const MAX_INDENT: usize = 12;
/// A directory lists this many of the records in it.
const MAX_LINKS: usize = 50;

#[derive(Default)]
pub struct State {
    /// `None` until the source has been read.
    coverage: Option<Result<Arc<Coverage>, Unknown>>,
    /// What the newest request was about.
    requested: (Weak<Run>, Weak<Decisions>),
    unfolded: HashSet<NodeId>,
}

pub fn show(app: &mut App) {
    app.nav.choose_for_tab(View::Tree);
    app.show_tab(View::Tree);
}

pub fn known(app: &App) -> Option<&Coverage> {
    app.open.source.coverage.as_ref()?.as_deref().ok()
}

/// Why nothing is [`known`].
pub fn absence(app: &App) -> String {
    match &app.open.source.coverage {
        Some(Err(why)) => format!("Unknown: {why}."),
        _ => "Reading the source…".into(),
    }
}

/// Coverage is computed only while a view shows it.
pub fn request_if_outdated(app: &mut App) {
    let now = (Arc::downgrade(&app.open.run), Arc::downgrade(&app.open.decisions));
    let before = std::mem::replace(&mut app.open.source.requested, now.clone());
    if !(before.0.ptr_eq(&now.0) && before.1.ptr_eq(&now.1)) {
        app.effects.push(Effect::ComputeCoverage);
    }
}

pub fn computed(app: &mut App, coverage: Result<Arc<Coverage>, Unknown>) {
    if let Ok(new) = &coverage
        && !known(app).is_some_and(|old| Arc::ptr_eq(&old.tree, &new.tree))
    {
        app.open.source.unfolded = new.unfolded_to_fit(SourceTree::ROOT, FIRST_ROWS);
    }
    app.open.source.coverage = Some(coverage);
    app.refresh(app.nav.view == View::Tree);
}

fn node<'a>(app: &'a App, key: &Key) -> Option<(&'a Coverage, NodeId)> {
    let Key::Index(id) = key else { return None };
    known(app).filter(|coverage| *id < coverage.tree.len()).zip(Some(*id))
}

fn selected(app: &App) -> Option<(&Coverage, NodeId)> {
    node(app, app.selected()?)
}

fn path_of(coverage: &Coverage, id: NodeId) -> String {
    coverage.tree[id].name_in(&coverage.tree[SourceTree::ROOT])
}

/// A filter searches every file, so the list is then flat.
fn is_flat(app: &App) -> bool {
    !app.list().filter.is_empty()
}

fn groups(app: &App) -> Vec<Group> {
    let Some(coverage) = known(app) else { return Vec::new() };
    let order = match app.nav.sort() {
        Some(Sort::Uncited) => Order::Uncited,
        Some(Sort::Name) => Order::Name,
        _ => Order::Lines,
    };
    let rows = if is_flat(app) {
        let mut files =
            Vec::from_iter((0..coverage.tree.len()).filter(|id| !coverage.tree[*id].is_directory()));
        coverage.sort(&mut files, order);
        files
    } else {
        coverage.rows(SourceTree::ROOT, order, |id| app.open.source.unfolded.contains(&id))
    };
    flat(rows.into_iter().map(Key::Index))
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    let Some((coverage, id)) = node(app, key) else { return Vec::new() };
    let path = coverage.tree[id].path.raw().into();
    match field {
        Some(Field::Path) => vec![path],
        None => [path].into_iter().chain(words(coverage.attention(id))).collect(),
        _ => Vec::new(),
    }
}

fn draw_list(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    list_panel::rows(canvas, area, |index| {
        let cells =
            node(app, &app.list().rows[index].key).map(|(it, id)| row(app, theme, it, id, area.width));
        let spans = [list_panel::pointer(app.list(), index)].into_iter().chain(cells.unwrap_or_default());
        vec![wrap::clip(spans, area.width)]
    });
}

fn row(app: &App, theme: &Theme, coverage: &Coverage, id: NodeId, width: u16) -> Vec<Span<'static>> {
    const FIGURES: u16 = 34;
    let (node, tally) = (&coverage.tree[id], coverage.tally(id));
    let name_width = (width.saturating_sub(FIGURES) * 3 / 5).max(width * 2 / 5);
    let bar_width = width.saturating_sub(FIGURES + name_width);
    let name = if is_flat(app) {
        format!(" {}", draw::end_of(&path_of(coverage, id), name_width.saturating_sub(1)))
    } else {
        let arrow = match node.is_directory() {
            true if app.open.source.unfolded.contains(&id) => "▾",
            true => "▸",
            false => " ",
        };
        let indent = " ".repeat(node.depth.min(MAX_INDENT));
        format!("{indent}{arrow} {}", node.name_in(&coverage.tree[node.parent]))
    };
    let mut spans =
        wrap::pad([theme.span(if node.is_directory() { "label" } else { "text" }, name)], name_width);
    let lines = node.uncounted().map_or(text::grouped(tally.all_lines()), |why| why.to_string());
    spans.push(theme.span("muted", format!("{lines:>10} ")));
    // The top's own bar is full, and the others are to the scale of their directory's largest entry.
    let scale =
        if is_flat(app) || id == SourceTree::ROOT { id } else { coverage.tree[node.parent].children[0] };
    let cells = (tally.all_lines() * u64::from(bar_width)).div_ceil(coverage.tally(scale).all_lines().max(1));
    spans.extend(wrap::pad(draw::bar(theme, tally, cells as u16), bar_width));
    spans.push(match coverage.attention(id) {
        Some(kind) if !kind.is_cited() => draw::styled(theme, kind, format!(" {}", kind.label())),
        Some(_) if tally.findings + tally.leads == 0 => draw::styled(theme, Attention::Cited, " cited"),
        Some(_) => " ".repeat(6).into(),
        None => format!(" {:>4} ", tally.share(Attention::is_cited)).into(),
    });
    let kind = if tally.findings > 0 { Attention::Finding } else { Attention::Lead };
    spans.push(draw::styled(theme, kind, tally.records()));
    spans
}

fn detail(page: &mut DetailPage, app: &App, key: &Key) {
    let Some((coverage, id)) = node(app, key) else { return };
    let (node, tally) = (&coverage.tree[id], coverage.tally(id));
    let Some(attention) = coverage.attention(id) else {
        page.text(format!("Cited: {}.", tally.summary()));
        if id == SourceTree::ROOT {
            coverage.caveats.iter().for_each(|caveat| page.warning(caveat));
        }
        let height = page.height.saturating_sub(page.lines.len() as u16).max(4);
        return page.lines.extend(draw::treemap(page.theme, coverage, id, page.width, height));
    };
    let mentions = coverage.mentions(id);
    let counted = |list: fn(&Mentions) -> usize, noun| text::count(mentions.map_or(0, list), noun);
    page.text(match attention {
        Attention::Unseen => "No check and no record cites this file, and no unit starts at it.".into(),
        Attention::Assigned => {
            "No check and no record cites this file. A unit names only its directory, or was \
                                to start here."
                .into()
        }
        _ => format!(
            "Cited by the checks of {}, and by {}.",
            counted(|it| it.checked_by.len(), "unit"),
            counted(|it| it.records.len() + it.cited_by.len(), "record")
        ),
    });
    node.uncounted().iter().for_each(|why| page.styled("muted", format!("Its lines do not count: {why}.")));
}

fn links(app: &App) -> Vec<Key> {
    let Some((coverage, id)) = selected(app) else { return Vec::new() };
    let records = |list: &[UntrustedText]| Vec::from_iter(list.iter().cloned().map(Key::Record));
    let mut keys =
        Vec::from_iter(coverage.mentions_below(id).flat_map(|it| records(&it.records)).take(MAX_LINKS));
    keys.extend(coverage.mentions(id).iter().flat_map(|it| records(&it.cited_by)));
    // A file that is only assigned owes that to a directory above it.
    let upward = std::iter::successors(Some(id), |id| Some(coverage.tree[*id].parent));
    let nearest = upward.take_while(|id| *id != SourceTree::ROOT).find_map(|id| coverage.mentions(id));
    let units = nearest.into_iter().flat_map(|it| it.checked_by.iter().chain(&it.assigned_to));
    keys.extend(units.cloned().map(Key::Unit));
    keys
}

fn edit(app: &App) -> anyhow::Result<Effect> {
    let file = selected(app).map(|(coverage, id)| &coverage.tree[id]).filter(|node| !node.is_directory());
    let Some(file) = file else { anyhow::bail!("select a file first") };
    common::edit_source(app, Some(&Citation { file: Some(file.path.clone()), ..Citation::default() }))
}

fn perform(app: &mut App, action: Action) -> bool {
    if matches!(action, Action::ToggleTree | Action::ToggleMap) {
        app.nav.choose_for_tab(View::Map);
        app.show_tab(View::Map);
        return true;
    }
    let Some((coverage, id)) = selected(app).filter(|_| app.nav.focus == Focus::List && !is_flat(app)) else {
        return false;
    };
    let (is_directory, parent) = (coverage.tree[id].is_directory(), coverage.tree[id].parent);
    let unfolded = &mut app.open.source.unfolded;
    match (action, unfolded.contains(&id)) {
        (Action::Open | Action::Right, false) if is_directory => _ = unfolded.insert(id),
        (Action::Open | Action::Left, true) => _ = unfolded.remove(&id),
        (Action::Left, false) => _ = app.list_mut().select(&Key::Index(parent)),
        _ => return false,
    }
    app.rebuild_list();
    true
}
