//! Bars and tiles for coverage over the source. Each state has its own glyph, so colour is never needed.

use ratatui::text::{Line, Span};
use strum::IntoEnumIterator;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::detail_page::DetailPage;
use super::wrap;
use crate::deck::config::theme::Theme;
use crate::review::coverage::treemap::{Area, Grain, Tile};
use crate::review::coverage::{Attention, Coverage, NodeId, Tally};

/// A tile has room for a short name and a part of its bar. Wide tiles suit names best.
const GRAIN: Grain = Grain { min_width: 12, min_height: 1, aspect: 6 };

fn glyph(kind: Attention) -> &'static str {
    match kind {
        Attention::Finding => "█",
        Attention::Lead => "▓",
        Attention::Cited => "▒",
        Attention::Assigned => "~",
        Attention::Unseen => "·",
    }
}

pub fn styled(theme: &Theme, kind: Attention, text: impl Into<String>) -> Span<'static> {
    let key = match kind {
        Attention::Finding => "verdict.confirmed",
        Attention::Lead => "unit.candidate",
        Attention::Cited => "unit.covered",
        Attention::Assigned => "unit.deferred",
        Attention::Unseen => "unit.planned",
    };
    theme.span(key, text)
}

pub fn bar(theme: &Theme, tally: &Tally, width: u16) -> Vec<Span<'static>> {
    let part = |(kind, cells): (Attention, u16)| styled(theme, kind, glyph(kind).repeat(cells.into()));
    tally.divide(width).into_iter().map(part).collect()
}

/// Each state that occurs, with its share of the lines.
pub fn shares(theme: &Theme, tally: &Tally) -> Vec<Span<'static>> {
    let present = Attention::iter().filter(|kind| tally.lines(|it| it == *kind) > 0);
    let text = |kind| format!("{} {} {}", glyph(kind), tally.share(|it| it == kind), kind.label());
    present.map(|kind| styled(theme, kind, text(kind))).collect()
}

pub fn legend(page: &mut DetailPage, tally: &Tally) {
    page.items(0, Vec::new(), shares(page.theme, tally));
}

/// Paths tend to start alike, so one that is too long keeps its end.
pub fn end_of(path: &str, width: u16) -> String {
    if path.width() <= usize::from(width) {
        return path.into();
    }
    let mut used = 1;
    let fits = |(_, character): &(usize, char)| {
        used += character.width().unwrap_or(0);
        used <= usize::from(width)
    };
    format!(
        "…{}",
        &path[path.char_indices().rev().take_while(fits).last().map_or(path.len(), |(at, _)| at)..]
    )
}

pub fn treemap(
    theme: &Theme,
    coverage: &Coverage,
    top: NodeId,
    width: u16,
    height: u16,
) -> Vec<Line<'static>> {
    // Each tile ends in a gap, and that of the last lies outside.
    let mut tiles = coverage.treemap(top, Area { x: 0, y: 0, width: width + 1, height }, GRAIN);
    tiles.sort_by_key(|tile| tile.area.x);
    let mut lines = vec![Line::default(); if tiles.is_empty() { 0 } else { height.into() }];
    for tile in &tiles {
        for (row, line) in lines[tile.area.y.into()..].iter_mut().take(tile.area.height.into()).enumerate() {
            line.spans.extend((tile.area.x > 0).then(|| " ".into()));
            let inner = tile.area.width - 1;
            line.spans.extend(if row == 0 {
                first_row(theme, tile, inner)
            } else {
                bar(theme, &tile.tally, inner)
            });
        }
    }
    lines
}

/// The name, and in a tile of one row the bar after it.
fn first_row(theme: &Theme, tile: &Tile, width: u16) -> Vec<Span<'static>> {
    let is_alone = tile.area.height == 1;
    let name = end_of(&tile.name, width.saturating_sub(if is_alone { 2 } else { 0 }));
    let rest = width.saturating_sub(name.width() as u16);
    let bar = if is_alone { bar(theme, &tile.tally, rest) } else { Vec::new() };
    wrap::pad([Span::raw(name)].into_iter().chain(bar), width)
}
