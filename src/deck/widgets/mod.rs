//! Text layout and small pieces of drawing that know nothing of the deck's state.

pub mod badges;
pub mod cells;
pub mod coverage;
pub mod detail_page;
pub mod markdown;
pub mod wrap;

use ratatui::layout::Rect;

/// The first `height` rows of `area`, and the rest.
pub fn split_top(area: Rect, height: u16) -> (Rect, Rect) {
    let height = height.min(area.height);
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// The first `width` columns of `area`, and the rest.
pub fn split_left(area: Rect, width: u16) -> (Rect, Rect) {
    let width = width.min(area.width);
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}
