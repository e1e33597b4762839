//! Everything that the rest of the deck asks of a view.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Sort, View, common};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::ledger::Unit;
use crate::base::outline::Outline;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::event::{Effect, FileRequest};
use crate::deck::app::keymap::Scope;
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key};
use crate::deck::widgets::detail_page::DetailPage;
use crate::review::filter::{Field, Values};

/// A view sets what is particular to it and takes the rest from [`Definition::DEFAULT`], which knows how to
/// show, filter, copy and link rows that are records or units.
pub struct Definition {
    /// The action that shows the view, for keymaps, help and the palette.
    pub command: Option<Command>,
    pub tab: Tab,
    /// The keymap's tables that apply before `[global]`, the most specific first.
    pub scopes: &'static [Scope],
    /// What the hint bar offers, the most useful first.
    pub hints: &'static [Action],
    pub layout: Layout,
    /// Text above both panels.
    pub banner: fn(&mut DetailPage, &App),

    // The list.
    pub title: fn(&App) -> String,
    /// The rows, before the filter.
    pub groups: fn(&App) -> Vec<Group>,
    pub empty_text: fn(&App) -> String,
    /// The first is the default.
    pub sorts: &'static [Sort],
    pub filter_example: &'static str,
    /// What the filter matches a row by. `None` asks for the row's text.
    pub filter_values: for<'a> fn(&'a App, &'a Key, Option<Field>) -> Values<'a>,
    /// The last argument is the result of `column_width`.
    pub row: fn(&App, &Theme, &Key, u16) -> Option<RowText>,
    /// A width that all rows share, computed once a frame.
    pub column_width: fn(&App, &Theme) -> u16,
    /// Replaces `row`, for a list that is drawn as a table.
    pub draw_list: Option<fn(&mut Canvas, Rect)>,
    /// The run's file that the rows come from. The title says when it is stale.
    pub source_file: Option<&'static str>,
    /// Whether records can be marked and decided in the list.
    pub has_marks: bool,
    /// Cells are selected instead of rows: the view filters, highlights and shows links by itself.
    pub is_grid: bool,
    /// For a view whose rows need not be of the open run.
    pub other_runs: Option<OtherRuns>,

    // The detail.
    pub detail_title: fn(&App, &Key) -> Option<String>,
    pub detail: fn(&mut DetailPage, &App, &Key),
    /// Shown while the list is empty.
    pub empty_detail: fn(&mut DetailPage, &App),
    /// Replaces `detail` with a page about the whole view, which comes before the list and has the focus.
    pub summary: Option<fn(&mut DetailPage, &App)>,
    /// The detail changes with the clock, so its layout is not cached.
    pub shows_time: bool,
    /// The file that the detail needs. It is read in the background, into `App::viewer`.
    pub file: fn(&App) -> Option<FileRequest>,

    // Actions on the selection.
    /// Sees each action first, and returns whether it has handled it.
    pub perform: fn(&mut App, Action) -> bool,
    /// The open run's record that decisions, notes and reproductions apply to.
    pub record: fn(&App) -> Option<&Finding>,
    pub links: fn(&App) -> Vec<Key>,
    /// Asked for every frame, so it must be cheaper than `copy`.
    pub can_copy: fn(&App) -> bool,
    pub copy: fn(&App) -> Option<String>,
    /// The effect that opens the selection in the editor.
    pub edit: fn(&App) -> anyhow::Result<Effect>,

    // Called while the view is the current one.
    pub before_listing: fn(&mut App),
    pub on_show: fn(&mut App),
    pub on_reload: fn(&mut App),
    /// Once a second.
    pub on_tick: fn(&mut App),
}

/// A row's fixed columns, and then the text that may wrap.
pub type RowText = (Vec<Span<'static>>, Vec<Span<'static>>);

#[derive(Clone, Copy, Default)]
pub struct Command {
    pub name: &'static str,
    pub description: &'static str,
}

#[derive(Clone, Copy)]
pub enum Tab {
    /// With its label.
    Own(&'static str),
    Under(View),
    /// The view opens over another, and Esc returns there.
    None,
}

/// How the two panels share the screen, in percent.
pub struct Layout {
    /// Of the left panel on a wide screen. `None` always stacks the panels.
    pub first_width: Option<u32>,
    /// The most that the list takes when the panels are stacked, with the focus and without it.
    pub focused_height: u32,
    pub unfocused_height: u32,
    /// Lines that `draw_list` puts above the rows.
    pub header_lines: u16,
}

pub struct OtherRuns {
    pub record: for<'a> fn(&'a App, &UntrustedText) -> Option<(&'a Finding, &'a Run)>,
    pub unit: for<'a> fn(&'a App, &UntrustedText) -> Option<&'a Unit>,
    /// How a record fared in each run.
    pub history: fn(&App, &UntrustedText) -> Outline,
}

impl Definition {
    pub const DEFAULT: Self = Self {
        command: None,
        tab: Tab::None,
        scopes: &[],
        hints: &[
            Action::Open,
            Action::Back,
            Action::Related,
            Action::Filter,
            Action::Fold,
            Action::Copy,
            Action::Palette,
            Action::Quit,
        ],
        layout: Layout::DEFAULT,
        banner: |_, _| {},
        title: |_| String::new(),
        groups: |_| Vec::new(),
        empty_text: |_| "Nothing to list yet.".into(),
        sorts: &[],
        filter_example: "words",
        filter_values: common::filter_values,
        row: common::row,
        column_width: |_, _| 0,
        draw_list: None,
        source_file: None,
        has_marks: false,
        is_grid: false,
        other_runs: None,
        detail_title: common::detail_title,
        detail: common::detail,
        empty_detail: |_, _| {},
        summary: None,
        shows_time: false,
        file: |_| None,
        perform: |_, _| false,
        record: common::selected_record,
        links: common::links,
        can_copy: |app| !matches!(app.selected(), None | Some(Key::Group(_))),
        copy: common::copy,
        edit: common::edit,
        before_listing: |_| {},
        on_show: |_| {},
        on_reload: |_| {},
        on_tick: |_| {},
    };
}

impl Layout {
    pub const DEFAULT: Self =
        Self { first_width: Some(42), focused_height: 42, unfocused_height: 10, header_lines: 0 };
}

impl Tab {
    pub fn label(self) -> Option<&'static str> {
        if let Self::Own(label) = self { Some(label) } else { None }
    }
}
