//! Moving within a view, between views, and back.

use std::collections::BTreeSet;

use strum::EnumCount;

use super::action::Action;
use super::views::{Sort, View};
use super::{App, Focus, NoticeKind};
use crate::audit::run::findings::Finding;
use crate::base::text::UntrustedText;
use crate::deck::list::{Key, List};

const MAX_HISTORY: usize = 100;

/// Where the user is: the current view, each view's list, and the way back.
pub struct Navigation {
    pub view: View,
    pub focus: Focus,
    pub zoomed: bool,
    pub raw: bool,
    pub marks: BTreeSet<UntrustedText>,
    pub(super) marked_in: View,
    /// Where each jump came from.
    pub(super) history: Vec<(View, Option<Key>)>,
    lists: [List; View::COUNT],
    /// For a tab that has several views, the one that it shows.
    chosen: [Option<View>; View::COUNT],
    /// A summary belongs to no row, so it does not move when the list beside it does.
    summary_scroll: Option<usize>,
}

impl Default for Navigation {
    fn default() -> Self {
        Self {
            view: View::Overview,
            focus: View::Overview.first_focus(),
            zoomed: false,
            raw: false,
            marks: BTreeSet::new(),
            marked_in: View::Leads,
            history: Vec::new(),
            lists: Default::default(),
            chosen: Default::default(),
            summary_scroll: None,
        }
    }
}

impl Navigation {
    pub fn list(&self) -> &List {
        &self.lists[self.view as usize]
    }

    pub fn list_of(&mut self, view: View) -> &mut List {
        &mut self.lists[view as usize]
    }

    /// The tab that is highlighted.
    pub fn tab(&self) -> Option<View> {
        self.view.tab().or_else(|| self.history.iter().rev().find_map(|(view, _)| view.tab()))
    }

    /// Makes `view` the one that its tab shows.
    pub fn choose_for_tab(&mut self, view: View) {
        self.chosen[view.tab().unwrap_or(view) as usize] = Some(view);
    }

    pub fn sort(&self) -> Option<Sort> {
        self.view.definition().sorts.get(self.list().sort).copied()
    }

    /// How far the user has scrolled the detail, if at all.
    pub fn scroll(&self) -> Option<usize> {
        if self.view.definition().summary.is_some() { self.summary_scroll } else { self.list().scroll }
    }

    fn scroll_to(&mut self, line: usize) {
        match self.view.definition().summary {
            Some(_) => self.summary_scroll = Some(line),
            None => self.list_of(self.view).scroll = Some(line),
        }
    }

    fn switch_to(&mut self, view: View) {
        // Marks that cannot be seen must not be decided on.
        if view.definition().has_marks && std::mem::replace(&mut self.marked_in, view) != view {
            self.marks.clear();
        }
        (self.view, self.focus, self.zoomed, self.raw) = (view, view.first_focus(), false, false);
    }

    /// Drops what belonged to the run that was open.
    pub fn forget_run(&mut self) {
        self.choose_for_tab(View::Agents);
        self.history.clear();
        self.marks.clear();
        self.lists.iter_mut().for_each(List::reset);
    }
}

/// A distance, in rows of a list or lines of a detail.
#[derive(Clone, Copy)]
pub(super) enum Distance {
    Lines(isize),
    HalfPages(isize),
}

impl Distance {
    fn over(self, page: usize) -> isize {
        match self {
            Self::Lines(lines) => lines,
            Self::HalfPages(halves) => (halves * page.saturating_sub(1).max(2) as isize) / 2,
        }
    }
}

impl App {
    /// Rebuilds the current view's rows. Other views rebuild theirs when they are shown.
    pub(super) fn rebuild_list(&mut self) {
        let view = self.view();
        (view.before_listing)(self);
        let mut groups = (view.groups)(self);
        let total = groups.iter().map(|group| group.keys.len()).sum();
        let list = self.list();
        if !list.filter.is_empty() && !view.is_grid {
            let stays = |key: &Key| {
                list.pinned.contains(key)
                    || list.filter.matches(|field| (view.filter_values)(self, key, field))
            };
            groups.iter_mut().for_each(|group| group.keys.retain(stays));
        }
        self.list_mut().total = total;
        self.list_mut().replace(groups);
        self.revision += 1;
    }

    /// Has the detail laid out again, and the list rebuilt too if the change `concerns_rows`.
    pub(super) fn refresh(&mut self, concerns_rows: bool) {
        if concerns_rows { self.rebuild_list() } else { self.revision += 1 }
    }

    pub(super) fn show_tab(&mut self, tab: View) {
        self.nav.history.clear();
        let view = self.nav.chosen[tab as usize].unwrap_or(tab);
        let list = self.nav.list_of(view);
        list.places.clear();
        if list.has_passing_filter {
            list.set_filter("");
        }
        self.show(view);
    }

    /// Shows the rows that match from their top, such that Esc returns here.
    pub(super) fn enter_filtered(&mut self, view: View, filter: &str) {
        let list = self.nav.list_of(view);
        list.set_filter(filter);
        list.places.clear();
        list.folded.clear();
        list.has_passing_filter = true;
        self.nav.marks.clear();
        self.enter(view);
        self.list_mut().go_to(0);
    }

    pub(super) fn cycle_tab(&mut self, by: isize) {
        let tabs: Vec<View> = View::tabs().map(|(tab, _)| tab).collect();
        let index = tabs.iter().position(|tab| Some(*tab) == self.nav.tab()).unwrap_or(0);
        self.show_tab(tabs[(index as isize + by).rem_euclid(tabs.len() as isize) as usize]);
    }

    pub(super) fn show(&mut self, view: View) {
        self.nav.switch_to(view);
        self.rebuild_list();
        (view.definition().on_show)(self);
    }

    /// Switches to another view of the same tab.
    pub(super) fn switch_keeping_filter(&mut self, view: View) {
        let filter = self.list().filter_text.clone();
        self.nav.choose_for_tab(view);
        self.show_tab(view);
        self.set_filter(&filter);
    }

    pub(super) fn open_selection(&mut self) {
        match (self.selected(), self.nav.focus) {
            (Some(Key::Group(_)), _) => self.fold(self.list().cursor),
            (_, Focus::Detail) => self.perform(Action::Related),
            (_, Focus::List) => self.nav.focus = Focus::Detail,
        }
    }

    /// Shows a view such that Esc returns here.
    pub(super) fn enter(&mut self, view: View) {
        self.nav.history.push((self.nav.view, self.selected().cloned()));
        self.nav.history.drain(..self.nav.history.len().saturating_sub(MAX_HISTORY));
        self.show(view);
    }

    pub(super) fn jump(&mut self, key: &Key) {
        self.enter(match key {
            Key::Record(fingerprint) if self.open.run.record(fingerprint).is_some_and(Finding::is_lead) => {
                View::Leads
            }
            Key::Record(_) => View::Findings,
            Key::Unit(_) => View::Units,
            Key::Agent(_) => View::Agents,
            Key::Subagent(_) => View::Subagents,
            Key::Check(_) => View::Checks,
            Key::Receipt(_) => View::Sandbox,
            _ => View::Documents,
        });
        self.reveal(key);
    }

    /// Selects a row even if the filter or a fold hides it.
    pub(super) fn reveal(&mut self, key: &Key) {
        if !self.list_mut().select(key) {
            self.list_mut().pinned.insert(key.clone());
            self.list_mut().folded.clear();
            self.rebuild_list();
            self.list_mut().select(key);
        }
    }

    pub(super) fn return_to_previous(&mut self) {
        if let Some((view, key)) = self.nav.history.pop() {
            self.show(view);
            self.nav.focus = Focus::List;
            key.iter().for_each(|key| self.reveal(key));
        }
    }

    /// Esc: leaves zoom, then the other panel, then clears marks, goes back, and last clears the filter.
    pub(super) fn back(&mut self) {
        let home = self.nav.view.first_focus();
        if self.nav.zoomed || self.nav.raw {
            (self.nav.zoomed, self.nav.raw) = (false, false);
        } else if self.nav.focus != home {
            self.nav.focus = home;
        } else if !self.nav.marks.is_empty() && self.shows_marks() {
            self.nav.marks.clear();
        } else if !self.nav.history.is_empty() {
            self.return_to_previous();
        } else if !self.list().filter_text.is_empty() {
            self.set_filter("");
        }
    }

    pub(super) fn set_filter(&mut self, text: &str) {
        self.list_mut().set_filter(text);
        self.rebuild_list();
    }

    pub(super) fn fold(&mut self, row: usize) {
        let Some(heading) = self.list().heading_of(row).cloned() else { return };
        if !self.list_mut().folded.remove(&heading) {
            self.list_mut().folded.insert(heading.clone());
        }
        self.rebuild_list();
        self.list_mut().select(&Key::Group(heading));
    }

    pub(super) fn next_sort(&mut self) {
        self.list_mut().sort = (self.list().sort + 1) % self.view().sorts.len().max(1);
        self.list_mut().places.clear();
        self.rebuild_list();
        self.nav.sort().into_iter().for_each(|sort| self.notify(NoticeKind::Done, format!("by {sort}")));
    }

    pub(super) fn move_by(&mut self, panel: Focus, distance: Distance) {
        if panel == Focus::List {
            let rows = distance.over(self.geometry.rows_shown);
            return self.list_mut().step(rows);
        }
        let extent = self.geometry.detail_extent;
        let from = self.nav.scroll().or(extent.map(|extent| extent.scroll)).unwrap_or(0);
        let last = extent.map_or(usize::MAX, |extent| extent.last);
        let to =
            from.min(last).saturating_add_signed(distance.over(self.geometry.detail.height.into())).min(last);
        self.nav.scroll_to(to);
    }
}
