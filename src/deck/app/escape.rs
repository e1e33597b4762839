//! Undoes an Esc that turns out to have been the first byte of another key's sequence.

use std::collections::{BTreeSet, HashSet};

use crossterm::event::KeyCode;

use super::event::Effect;
use super::launcher::Launcher;
use super::overlay::{Overlay, Prompt, Question};
use super::views::View;
use super::{App, Focus};
use crate::base::text::UntrustedText;
use crate::deck::config::key::KeyPress;
use crate::deck::list::Key;

/// Everything that Esc can close, clear or leave.
pub(super) struct BeforeEscape {
    overlay: Option<Overlay>,
    launcher: Option<Launcher>,
    pending_keys: Vec<KeyPress>,
    view: View,
    history: Vec<(View, Option<Key>)>,
    focus: Focus,
    zoomed: bool,
    raw: bool,
    marks: BTreeSet<UntrustedText>,
    marked_in: View,
    filter: String,
    pinned: HashSet<Key>,
    selected: Option<Key>,
}

impl App {
    pub(super) fn before_escape(&self) -> BeforeEscape {
        BeforeEscape {
            overlay: self.overlay.clone(),
            launcher: self.launcher.clone(),
            pending_keys: self.keyboard.pending_keys.clone(),
            view: self.nav.view,
            history: self.nav.history.clone(),
            focus: self.nav.focus,
            zoomed: self.nav.zoomed,
            raw: self.nav.raw,
            marks: self.nav.marks.clone(),
            marked_in: self.nav.marked_in,
            filter: self.list().filter_text.clone(),
            pinned: self.list().pinned.clone(),
            selected: self.selected().cloned(),
        }
    }

    pub(super) fn withdraw_escape(&mut self) {
        let Some(before) = self.keyboard.undo_escape.take() else { return };
        (self.overlay, self.launcher, self.keyboard.pending_keys) =
            (before.overlay, before.launcher, before.pending_keys);
        (self.nav.view, self.nav.history, self.nav.focus) = (before.view, before.history, before.focus);
        (self.nav.zoomed, self.nav.raw) = (before.zoomed, before.raw);
        (self.nav.marks, self.nav.marked_in) = (before.marks, before.marked_in);
        self.list_mut().set_filter(&before.filter);
        self.list_mut().pinned = before.pinned;
        self.rebuild_list();
        before.selected.iter().for_each(|key| _ = self.list_mut().select(key));
        // The workers may have answered while the launcher was closed.
        if self.launcher.as_ref().is_some_and(|launcher| launcher.awaits_harnesses) {
            self.effects.push(Effect::ListHarnesses);
        }
        if self.launcher.as_ref().is_some_and(|launcher| launcher.prepared.is_none()) {
            self.prepare();
        }
    }

    /// Whether the last Esc closed a prompt that had text, and this key with Alt is a shell editing key.
    pub(super) fn continues_typing(&self, press: KeyPress) -> bool {
        let overlay = self.keyboard.undo_escape.as_ref().and_then(|before| before.overlay.as_ref());
        let Some(Overlay::Prompt(Prompt { question, input })) = overlay else { return false };
        matches!(question, Question::Note { .. } | Question::Answer { .. })
            && !input.text().is_empty()
            && matches!(press.code, KeyCode::Backspace | KeyCode::Char('b' | 'f' | 'd'))
    }
}
