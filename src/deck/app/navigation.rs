//! Moving within a view, between views, and back.

use super::event::{Effect, Urgency};
use super::list::Key;
use super::view::{TABS, View};
use super::{App, Focus, Tone};
use crate::audit::run::findings::Finding;
use crate::deck::action::Action;
use crate::sandbox::Freshness;

const MAX_TRAIL: usize = 100;

/// A distance, in rows of a list or lines of a detail.
#[derive(Clone, Copy)]
pub(super) enum Stride {
    Lines(isize),
    HalfPages(isize),
}

impl Stride {
    fn over(self, page: usize) -> isize {
        match self {
            Self::Lines(lines) => lines,
            Self::HalfPages(halves) => (halves * page.saturating_sub(1).max(2) as isize) / 2,
        }
    }
}

impl App {
    /// The tab that is lit.
    pub fn tab(&self) -> Option<Action> {
        self.view.tab().or_else(|| self.trail.iter().rev().find_map(|(view, _)| view.tab()))
    }

    pub(super) fn show_tab(&mut self, tab: Action) {
        let view = match tab {
            Action::Coverage => Some(self.coverage_view),
            Action::Agents => Some(self.agents_view),
            _ => <View as strum::IntoEnumIterator>::iter().find(|view| view.tab() == Some(tab)),
        };
        self.trail.clear();
        view.into_iter().for_each(|view| self.show(view));
    }

    pub(super) fn turn_tab(&mut self, by: isize) {
        let index = TABS.iter().position(|(tab, _)| Some(*tab) == self.tab()).unwrap_or(0);
        self.show_tab(TABS[(index as isize + by).rem_euclid(TABS.len() as isize) as usize].0);
    }

    pub(super) fn show(&mut self, view: View) {
        // Marks that cannot be seen must not be decided on.
        if matches!(view, View::Findings | View::Leads)
            && std::mem::replace(&mut self.marked_in, view) != view
        {
            self.marks.clear();
        }
        (self.view, self.zoomed, self.raw) = (view, false, false);
        self.focus = if view == View::Overview { Focus::Detail } else { Focus::List };
        self.relist();
        match view {
            View::Overview => self.list_mut().go_to(0),
            View::Runs => self.effects.push(Effect::ListRuns(Urgency::Now)),
            View::Sandbox => {
                self.effects.push(Effect::ListReceipts);
                if self.proof.is_none() {
                    self.check_sandbox(Freshness::Cached);
                }
            }
            _ => {}
        }
    }

    pub(super) fn check_sandbox(&mut self, freshness: Freshness) {
        if !std::mem::replace(&mut self.is_proving, true) {
            self.effects.push(Effect::Prove(freshness));
        }
        self.revision += 1;
    }

    /// Shows a view such that Esc returns here.
    pub(super) fn enter(&mut self, view: View) {
        self.trail.push((self.view, self.list().selected().cloned()));
        self.trail.drain(..self.trail.len().saturating_sub(MAX_TRAIL));
        self.show(view);
    }

    pub(super) fn jump(&mut self, key: &Key) {
        self.enter(match key {
            Key::Record(fingerprint) if self.run.record(fingerprint).is_some_and(Finding::is_lead) => {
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
            self.relist();
            self.list_mut().select(key);
        }
    }

    pub(super) fn retrace(&mut self) {
        if let Some((view, key)) = self.trail.pop() {
            self.show(view);
            self.focus = Focus::List;
            key.iter().for_each(|key| self.reveal(key));
        }
    }

    /// Undoes the innermost thing first.
    pub(super) fn back(&mut self) {
        let home = if self.view == View::Overview { Focus::Detail } else { Focus::List };
        if self.zoomed || self.raw {
            (self.zoomed, self.raw) = (false, false);
        } else if self.focus != home {
            self.focus = home;
        } else if !self.marks.is_empty() && self.shows_marks() {
            self.marks.clear();
        } else if !self.trail.is_empty() {
            self.retrace();
        } else if !self.list().filter_text.is_empty() {
            self.set_filter("");
        }
    }

    pub(super) fn set_filter(&mut self, text: &str) {
        self.list_mut().set_filter(text);
        self.relist();
    }

    pub(super) fn open(&mut self) {
        match (self.list().selected(), self.focus) {
            (_, Focus::Detail) if self.view == View::Overview => self.focus = Focus::List,
            (Some(Key::Group(_)), _) => self.fold(self.list().cursor),
            (Some(Key::Run(path)), _) if *path == self.run.location.path => self.show_tab(Action::Overview),
            (Some(Key::Run(_)), _) => {
                let location = self.selected_listing().map(|listing| listing.location.clone());
                self.effects.extend(location.map(Effect::Open));
            }
            (Some(Key::Pane(_)), Focus::Detail) => self.perform(Action::Decide),
            (Some(Key::Step(_)), Focus::Detail) => self.perform(Action::Edit),
            (Some(Key::Check(_)), _) if !self.links().is_empty() => self.perform(Action::Related),
            (Some(Key::News(_) | Key::MapRow(_)), _) | (_, Focus::Detail) => self.perform(Action::Related),
            (_, Focus::List) => self.focus = Focus::Detail,
        }
    }

    pub(super) fn fold(&mut self, row: usize) {
        let Some(heading) = self.list().heading_of(row).cloned() else { return };
        if !self.list_mut().folded.remove(&heading) {
            self.list_mut().folded.insert(heading.clone());
        }
        self.relist();
        self.list_mut().select(&Key::Group(heading));
    }

    pub(super) fn next_sort(&mut self) {
        self.list_mut().sort = (self.list().sort + 1) % self.view.sorts().len().max(1);
        self.relist();
        self.sort().into_iter().for_each(|sort| self.tell(Tone::Done, format!("by {sort}")));
    }

    pub(super) fn toggle_map(&mut self) {
        let (filter, unit) =
            (self.list().filter_text.clone(), self.selected_cell().first().map(|unit| unit.id.clone()));
        self.coverage_view = if self.view == View::Map { View::Units } else { View::Map };
        self.show_tab(Action::Coverage);
        self.set_filter(&filter);
        unit.into_iter().for_each(|id| self.reveal(&Key::Unit(id)));
    }

    pub(super) fn travel(&mut self, panel: Focus, stride: Stride) {
        if panel == Focus::List {
            let rows = stride.over(self.geometry.rows_shown);
            return self.list_mut().step(rows);
        }
        let extent = self.geometry.detail_extent;
        let from = self.scroll().or(extent.map(|extent| extent.scroll)).unwrap_or(0);
        let last = extent.map_or(usize::MAX, |extent| extent.last);
        let to =
            from.min(last).saturating_add_signed(stride.over(self.geometry.detail.height.into())).min(last);
        *self.scroll_mut() = Some(to);
    }

    /// The Overview's summary belongs to no row, so news in the feed beside it does not move it.
    pub fn scroll(&self) -> Option<usize> {
        if self.view == View::Overview { self.summary_scroll } else { self.list().scroll }
    }

    fn scroll_mut(&mut self) -> &mut Option<usize> {
        if self.view == View::Overview { &mut self.summary_scroll } else { &mut self.list_mut().scroll }
    }

    pub(super) fn sidestep(&mut self, by: isize) {
        match (self.view, self.focus) {
            (View::Map, Focus::List) => self.select_column(self.map.column().saturating_add_signed(by)),
            (View::Trace, _) => self.list_mut().step(by),
            // The Overview has its list on the right.
            _ => {
                self.focus =
                    if (by < 0) != (self.view == View::Overview) { Focus::List } else { Focus::Detail }
            }
        }
    }

    pub(super) fn select_column(&mut self, column: usize) {
        self.map.selected_column = self.map.columns.get(column).or(self.map.columns.last()).cloned();
        self.revision += 1;
    }
}
