//! The coverage map: the units by the chosen axis against attack class, and in the room that is left the source.

use std::collections::BTreeMap;

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::common::unit_key;
use super::definition::{Command, Definition, Layout, Tab};
use super::{Sort, View, common, overview, tree};
use crate::audit::run::ledger::Unit;
use crate::base::text::UntrustedText;
use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::mouse::ClickTarget;
use crate::deck::app::{App, Focus, canvas, list_panel};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Key, flat};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::WrapOptions;
use crate::deck::widgets::{badges, coverage as draw_coverage, split_top, wrap};
use crate::review::coverage::SourceTree;
use crate::review::filter;

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "coverage", description: "Coverage: the units of the ledger" }),
    tab: Tab::Own("Coverage"),
    scopes: &["coverage"],
    hints: &[
        Action::Open,
        Action::ToggleMap,
        Action::ToggleTree,
        Action::MapAxis,
        Action::Filter,
        Action::Zoom,
        Action::Palette,
        Action::Quit,
    ],
    layout: Layout {
        first_width: None,
        focused_height: 70,
        unfocused_height: 30,
        header_lines: HEADER_LINES,
    },
    banner: |page, app| overview::unit_legend(page, &app.open.run, 0, Vec::new()),
    title: |_| "Coverage map".into(),
    groups: |app| flat(app.views.map.cells.keys().cloned().map(Key::Label)),
    sorts: &[Sort::Subsystem, Sort::Surface, Sort::Boundary],
    draw_list: Some(draw),
    is_grid: true,
    detail_title,
    detail,
    perform,
    links: |app| selected_cell(app).into_iter().map(unit_key).collect(),
    can_copy: |app| !selected_cell(app).is_empty(),
    copy,
    before_listing: |app| {
        fill_grid(app);
        tree::request_if_outdated(app);
    },
    ..super::units::VIEW
};

/// Units by the map's axis, then by attack class, as indexes into the ledger.
#[derive(Debug, Default)]
pub struct Grid {
    pub columns: Vec<UntrustedText>,
    pub cells: BTreeMap<UntrustedText, BTreeMap<UntrustedText, Vec<usize>>>,
    pub selected_column: Option<UntrustedText>,
}

impl Grid {
    pub fn column(&self) -> usize {
        self.selected_column.as_ref().and_then(|class| self.columns.binary_search(class).ok()).unwrap_or(0)
    }

    pub fn cell(&self, row: &UntrustedText, column: usize) -> &[usize] {
        let units = self.columns.get(column).and_then(|class| self.cells.get(row)?.get(class));
        units.map_or(&[], Vec::as_slice)
    }
}

const HEADER_LINES: u16 = 2;
const MIN_CELL: u16 = 6;
const MAX_CELL: u16 = 40;
/// From this width on, a cell has room for the names of its units.
const NAMES_FROM: u16 = 14;
/// With fewer lines than this, the source is a bar and not tiles.
const TILES_FROM: u16 = 5;

fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme, map) = (canvas.app, canvas.theme, &canvas.app.views.map);
    let longest = map.cells.keys().map(|label| label.raw().len()).max().unwrap_or(0);
    let label_width = (longest + 4).min(usize::from(area.width / 3)) as u16;
    let room = area.width - label_width;
    let cell_width = ((usize::from(room) / map.columns.len().max(1)) as u16).clamp(MIN_CELL, MAX_CELL);
    let fitting = usize::from(room / cell_width).max(1);
    let first = (map.column() / fitting * fitting).min(map.columns.len().saturating_sub(fitting));
    let columns = first..(first + fitting).min(map.columns.len());
    let place = |column: usize, row: Rect| {
        let x = area.x + label_width + (column - first) as u16 * cell_width;
        Rect { x, width: cell_width - 1, ..row }.intersection(area)
    };

    let (header, body) = split_top(area, HEADER_LINES.min(area.height - 1));
    // A row has a line for each unit of its fullest cell, if every row can.
    let fullest = |row: &BTreeMap<_, Vec<usize>>| row.values().map(Vec::len).max().unwrap_or(1);
    let all_named = map.cells.values().map(fullest).sum::<usize>();
    let has_names = cell_width >= NAMES_FROM && all_named <= usize::from(body.height);
    let needed = if has_names { all_named } else { map.cells.len() };
    let (body, rest) = split_top(body, needed.min(body.height.into()) as u16);
    draw_source(canvas, rest.inner(Margin::new(1, 0)));
    for column in columns.clone() {
        let style = if column == map.column() { "heading" } else { "label" };
        canvas.lines(
            place(column, header),
            &heading(theme, style, &map.columns[column].to_string(), cell_width - 1),
        );
    }
    if columns.len() < map.columns.len() {
        let position = format!(" ◂ {}/{} ▸", map.column() + 1, map.columns.len());
        canvas.line(Rect { width: label_width, ..header }, [theme.span("muted", position)]);
    }
    let placed = list_panel::rows(canvas, body, |index| {
        let Key::Label(label) = &app.list().rows[index].key else { return Vec::new() };
        let name = theme.span(
            if index == app.list().cursor { "heading" } else { "text" },
            format!(" {}", row_name(label, label_width.saturating_sub(3))),
        );
        let mut lead = vec![list_panel::pointer(app.list(), index), name];
        let line = |line: usize| {
            let mut spans = wrap::pad(std::mem::take(&mut lead), label_width.saturating_sub(1));
            for units in columns.clone().map(|column| map.cell(label, column)) {
                let content = match units.get(line) {
                    Some(unit) if has_names => named_unit(app, theme, *unit),
                    _ if line == 0 => cell(app, theme, units, cell_width - 1),
                    _ => Vec::new(),
                };
                spans.push(" ".into());
                spans.extend(wrap::pad(content, cell_width - 1));
            }
            spans.into()
        };
        (0..map.cells.get(label).filter(|_| has_names).map_or(1, fullest)).map(line).collect()
    });
    for (index, row) in placed {
        for column in columns.clone() {
            canvas
                .clickable(place(column, row), ClickTarget::Cell(app.list().rows[index].key.clone(), column));
        }
        if index == app.list().cursor {
            canvas::highlight(canvas, place(map.column(), row), app.nav.focus == Focus::List);
        }
    }
}

/// The top of the source tree, as far as `area` has room for it.
fn draw_source(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let area = split_top(area, u16::from(area.height > 2)).1;
    let (title, rest) = split_top(area, 1);
    canvas.clickable(area, ClickTarget::Action(Action::ToggleTree));
    let heading = theme.span("heading", format!("Source ({})  ", app.how_to_run(Action::ToggleTree)));
    let Some(coverage) = tree::known(app) else {
        canvas.line(title, [heading, theme.span("muted", tree::absence(app))]);
        return;
    };
    let total = coverage.total();
    let mut spans = vec![heading, format!("cited {}  ", total.summary()).into()];
    let legend = draw_coverage::shares(theme, total).into_iter().flat_map(|share| [share, "  ".into()]);
    let mut below = vec![wrap::clip(legend, area.width)];
    if rest.height < TILES_FROM {
        spans.extend(draw_coverage::bar(theme, total, area.width.saturating_sub(wrap::width(&spans))));
    } else {
        below.extend(draw_coverage::treemap(theme, coverage, SourceTree::ROOT, area.width, rest.height - 1));
    }
    canvas.line(title, spans);
    canvas.lines(rest, &below);
}

/// Its glyph, and the label that the row does not give.
fn named_unit(app: &App, theme: &Theme, index: usize) -> Vec<Span<'static>> {
    let Some(unit) = app.open.run.units().get(index) else { return Vec::new() };
    let name = if app.nav.sort() == Some(Sort::Surface) { &unit.subsystem } else { &unit.surface };
    vec![badges::unit(theme, unit.status(), format!("{} {name}", badges::unit_glyph(unit.status())))]
}

/// Paths and dotted names tend to start alike, so one that is too long keeps its end.
fn row_name(label: &UntrustedText, width: u16) -> String {
    let name = label.to_string();
    let excess = name.chars().count().saturating_sub(width.into());
    if excess == 0 || name.contains(' ') || !name.contains(['/', '.']) {
        return name;
    }
    std::iter::once('…').chain(name.chars().skip(excess + 1)).collect()
}

/// In a narrow column, the start of each of the first words says more than one word cut in two.
fn heading(theme: &Theme, style: &str, class: &str, width: u16) -> Vec<Line<'static>> {
    let separators: &[char] = if class.contains(' ') { &[' '] } else { &['-', '_'] };
    let words = class.split(separators).filter(|word| !matches!(*word, "" | "and"));
    let words: Vec<String> =
        words.map(|word| word.trim_end_matches(',').chars().take(width.into()).collect()).collect();
    let first_word = class.split(' ').next().unwrap_or_default();
    if width < 12 || first_word.chars().count() > usize::from(width) {
        return words.into_iter().map(|word| wrap::clip([theme.span(style, word)], width)).collect();
    }
    wrap::wrap([theme.span(style, class)], WrapOptions::prose(width, 0).at_most(HEADER_LINES.into()))
}

fn cell(app: &App, theme: &Theme, units: &[usize], width: u16) -> Vec<Span<'static>> {
    let glyph = |index: &usize| {
        let status = app.open.run.units().get(*index)?.status();
        Some(badges::unit(theme, status, badges::unit_glyph(status)))
    };
    let total = format!("({})", units.len());
    match units.len() {
        0 => vec![theme.span("border", "·")],
        count if count <= usize::from(width) => units.iter().filter_map(glyph).collect(),
        _ => {
            let room = usize::from(width).saturating_sub(total.len()).max(1);
            units.iter().filter_map(glyph).take(room).chain([theme.span("muted", total)]).collect()
        }
    }
}

fn fill_grid(app: &mut App) {
    let mut cells = BTreeMap::<UntrustedText, BTreeMap<UntrustedText, Vec<usize>>>::new();
    let mut units: Vec<_> = app.open.run.units().iter().enumerate().collect();
    units.retain(|(_, unit)| app.list().filter.matches(|field| filter::unit_values(unit, field)));
    // A cell that cannot show all of its units shows those that need attention.
    units.sort_by_key(|(_, unit)| unit.status());
    for (index, unit) in units {
        let row = match app.nav.sort() {
            Some(Sort::Surface) => &unit.surface,
            Some(Sort::Boundary) => &unit.boundary,
            _ => &unit.subsystem,
        };
        cells.entry(row.clone()).or_default().entry(unit.attack_class.clone()).or_default().push(index);
    }
    let columns: std::collections::BTreeSet<&UntrustedText> =
        cells.values().flat_map(BTreeMap::keys).collect();
    app.views.map.columns = columns.into_iter().cloned().collect();
    app.views.map.cells = cells;
    app.views.map.selected_column =
        app.views.map.selected_column.take().or_else(|| app.views.map.columns.first().cloned());
}

/// The units in the map's selected cell.
fn selected_cell(app: &App) -> Vec<&Unit> {
    let Some(Key::Label(row)) = app.selected() else { return Vec::new() };
    app.views
        .map
        .cell(row, app.views.map.column())
        .iter()
        .filter_map(|index| app.open.run.units().get(*index))
        .collect()
}

pub fn select_column(app: &mut App, column: usize) {
    app.views.map.selected_column =
        app.views.map.columns.get(column).or(app.views.map.columns.last()).cloned();
    app.revision += 1;
}

fn detail_title(app: &App, key: &Key) -> Option<String> {
    let Key::Label(row) = key else { return None };
    Some(format!("{row}: {}", app.views.map.columns.get(app.views.map.column())?))
}

fn detail(page: &mut DetailPage, app: &App, _: &Key) {
    let units = selected_cell(app);
    if units.is_empty() {
        page.styled("muted", "No unit is here: the run planned none, or the filter hides them.");
    }
    for unit in units {
        let (status, start) = (unit.status(), page.lines.len());
        let badge =
            badges::unit(page.theme, status, format!("{} {:15}", badges::unit_glyph(status), status.label()));
        let results = unit
            .work
            .fingerprints
            .iter()
            .map(|it| app.open.run.record(it).map_or(it, |record| &record.title));
        page.spans(17, [badge, page.theme.span("link", unit.name())]);
        page.link_from(start, Key::Unit(unit.id.clone()));
        for remark in results.chain(&unit.work.unresolved) {
            page.spans(17, [page.theme.span("muted", format!("{:17}{remark}", ""))]);
        }
    }
}

fn copy(app: &App) -> Option<String> {
    let units = selected_cell(app).into_iter().map(|unit| common::unit_text(app, unit));
    Some(units.collect::<Vec<_>>().join("\n"))
}

fn perform(app: &mut App, action: Action) -> bool {
    match (action, app.nav.focus) {
        (Action::Open, _) => app.perform(Action::Related),
        (Action::Left, Focus::List) => select_column(app, app.views.map.column().saturating_sub(1)),
        (Action::Right, Focus::List) => select_column(app, app.views.map.column() + 1),
        (Action::ToggleTree, _) => tree::show(app),
        (Action::ToggleMap, _) => {
            let unit = selected_cell(app).first().map(|unit| unit_key(unit));
            app.switch_keeping_filter(View::Units);
            unit.iter().for_each(|key| app.reveal(key));
        }
        _ => return false,
    }
    true
}
