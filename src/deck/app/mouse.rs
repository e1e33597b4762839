//! Where the last frame put things, and what the mouse does there.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::action::Action;
use super::navigation::Distance;
use super::overlay::Overlay;
use super::pocs::OrderPopup;
use super::views::map;
use super::{App, Focus};
use crate::deck::list::Key;

#[derive(Debug, Default)]
pub struct Geometry {
    pub list: Rect,
    pub rows_shown: usize,
    /// The line of the list that the cursor's row starts on.
    pub cursor_line: Option<u16>,
    pub detail: Rect,
    pub detail_extent: Option<Extent>,
    pub overlay: Rect,
    /// How far help or the launcher can scroll.
    pub overlay_last: usize,
    /// The launcher's order was in view, to its last line.
    pub shows_whole_order: bool,
    /// Where the selected pane's terminal was drawn.
    pub pane: Option<Rect>,
    /// Where they overlap, the later one wins.
    pub click_targets: Vec<(Rect, ClickTarget)>,
}

/// How far a detail is scrolled, and how far it can be.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub scroll: usize,
    pub last: usize,
}

#[derive(Clone, Debug)]
pub enum ClickTarget {
    Action(Action),
    Row(Key),
    Cell(Key, usize),
    Link(Key),
    MenuEntry(usize),
}

impl Geometry {
    /// For when the selection moves between two frames.
    pub(super) fn forget_detail(&mut self) {
        self.detail_extent = None;
    }
}

impl App {
    pub fn drawn(&mut self, geometry: Geometry) {
        if let Some(line) = geometry.cursor_line {
            self.list_mut().anchor = (self.list().cursor, line);
        }
        self.launcher.iter_mut().for_each(|launcher| launcher.is_seen |= geometry.shows_whole_order);
        if let Some(Overlay::PocOrder(popup)) = &mut self.overlay {
            popup.is_seen |= geometry.shows_whole_order;
        }
        self.geometry = geometry;
    }

    pub(super) fn handle_mouse(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        match event.kind {
            MouseEventKind::ScrollDown => self.scroll_wheel(at, 1),
            MouseEventKind::ScrollUp => self.scroll_wheel(at, -1),
            MouseEventKind::Down(MouseButton::Left) => self.click(at),
            _ => {}
        }
    }

    fn scroll_wheel(&mut self, at: Position, by: isize) {
        match &mut self.overlay {
            Some(Overlay::Help { scroll } | Overlay::PocOrder(OrderPopup { scroll, .. })) => {
                *scroll = scroll.saturating_add_signed(by * 3).min(self.geometry.overlay_last)
            }
            Some(Overlay::Menu(menu)) => menu.step(by),
            Some(Overlay::Prompt(_)) => {}
            None if self.launcher.is_some() => self.scroll_launcher(by * 3),
            None if self.geometry.list.contains(at) => self.move_by(Focus::List, Distance::Lines(by)),
            None => self.move_by(Focus::Detail, Distance::Lines(by * 3)),
        }
    }

    fn click(&mut self, at: Position) {
        self.notice = None;
        let target = self
            .geometry
            .click_targets
            .iter()
            .rev()
            .find(|(area, _)| area.contains(at))
            .map(|(_, target)| target.clone());
        match (self.overlay.take(), target) {
            (Some(Overlay::Menu(menu)), Some(ClickTarget::MenuEntry(index))) => self.pick(menu, index),
            // A stray click does not throw typed text away.
            (Some(overlay), _)
                if self.geometry.overlay.contains(at) || matches!(overlay, Overlay::Prompt(_)) =>
            {
                self.overlay = Some(overlay);
            }
            (Some(_), _) | (None, Some(ClickTarget::MenuEntry(_))) => {}
            (None, _) if self.launcher.is_some() => {}
            (None, Some(ClickTarget::Action(action))) => self.perform(action),
            (None, Some(ClickTarget::Link(key))) => self.jump(&key),
            (None, Some(ClickTarget::Cell(key, column))) => {
                if column != self.views.map.column() {
                    map::select_column(self, column);
                    self.nav.focus = Focus::Detail;
                }
                self.click_row(&key);
            }
            (None, Some(ClickTarget::Row(key))) => self.click_row(&key),
            (None, None) if self.geometry.list.contains(at) => self.nav.focus = Focus::List,
            (None, None) if self.geometry.detail.contains(at) => self.nav.focus = Focus::Detail,
            (None, None) => {}
        }
    }

    /// A click on the row that the cursor is already on opens it.
    fn click_row(&mut self, key: &Key) {
        let Some(index) = self.list().position(key) else { return };
        let was_there =
            std::mem::replace(&mut self.nav.focus, Focus::List) == Focus::List && index == self.list().cursor;
        match key {
            Key::Group(_) => self.fold(index),
            _ if was_there => self.perform(Action::Open),
            _ => self.list_mut().go_to(index),
        }
    }
}
