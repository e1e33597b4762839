//! The coverage map: one glyph a unit, by the chosen axis against attack class.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::wrap::{self, Flow};
use super::{Canvas, badges, list, split_top};
use crate::base::text::UntrustedText;
use crate::deck::app::list::Key;
use crate::deck::app::mouse::Spot;
use crate::deck::app::{App, Focus};
use crate::deck::config::theme::Theme;

pub const HEADER_LINES: u16 = 2;
const MIN_CELL: u16 = 6;
const MAX_CELL: u16 = 22;

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme, map) = (canvas.app, canvas.theme, &canvas.app.map);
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
    let placed = list::rows(canvas, body, |index| {
        let Key::MapRow(label) = &app.list().rows[index].key else { return Vec::new() };
        let name = theme.span(
            if index == app.list().cursor { "heading" } else { "text" },
            format!(" {}", row_name(label, label_width.saturating_sub(3))),
        );
        let mut spans = wrap::pad([list::pointer(app.list(), index), name], label_width.saturating_sub(1));
        for column in columns.clone() {
            spans.push(" ".into());
            spans
                .extend(wrap::pad(cell(app, theme, map.cell(label, column), cell_width - 1), cell_width - 1));
        }
        vec![spans.into()]
    });
    for (index, row) in placed {
        for column in columns.clone() {
            canvas.spot(place(column, row), Spot::Cell(app.list().rows[index].key.clone(), column));
        }
        if index == app.list().cursor {
            list::highlight(canvas, place(map.column(), row), app.focus == Focus::List);
        }
    }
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
    wrap::wrap([theme.span(style, class)], Flow::prose(width, 0).at_most(HEADER_LINES.into()))
}

fn cell(app: &App, theme: &Theme, units: &[usize], width: u16) -> Vec<Span<'static>> {
    let glyph = |index: &usize| {
        let status = app.run.units().get(*index)?.status();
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
