//! Where a key goes: to the overlay if there is one, and else through the keymap.

use crossterm::event::KeyCode;

use super::action::Action;
use super::escape::BeforeEscape;
use super::event::{Effect, StoreRequest};
use super::keymap::Lookup;
use super::overlay::{Choice, Menu, Overlay, Prompt, Question};
use super::{App, NoticeKind};
use crate::deck::config::key::KeyPress;

/// What earlier keys mean for the next one.
#[derive(Default)]
pub struct Keyboard {
    /// The start of a sequence, such as the first `g` of `g g`.
    pub pending_keys: Vec<KeyPress>,
    /// Kept from an Esc until the next key.
    pub(super) undo_escape: Option<BeforeEscape>,
    /// The next key follows an Esc so closely that it must not store or run anything.
    pub(super) may_be_alt: bool,
}

pub(super) fn cancels(press: KeyPress) -> bool {
    press.code == KeyCode::Esc || matches!(press.control(), Some('c' | 'g'))
}

/// Movement that works while letters are being typed.
fn distance(press: KeyPress) -> Option<isize> {
    match (press.code, press.control()) {
        (KeyCode::Down | KeyCode::Tab, _) | (_, Some('n')) => Some(1),
        (KeyCode::Up | KeyCode::BackTab, _) | (_, Some('p')) => Some(-1),
        (KeyCode::PageDown, _) => Some(8),
        (KeyCode::PageUp, _) => Some(-8),
        _ => None,
    }
}

impl App {
    pub(super) fn press(&mut self, mut press: KeyPress) {
        self.notice = None;
        let may_be_alt = std::mem::take(&mut self.keyboard.may_be_alt);
        if may_be_alt && self.continues_typing(press) {
            self.withdraw_escape();
            press.alt = true;
        }
        // Over a slow link, Esc and the key after it arrive together and read as Alt.
        if press.alt && !self.means_alt(press) {
            self.press(KeyPress { code: KeyCode::Esc, ctrl: false, alt: false });
            self.keyboard.may_be_alt = true;
            return self.press(KeyPress { alt: false, ..press });
        }
        self.keyboard.undo_escape = (press.code == KeyCode::Esc).then(|| self.before_escape());
        match self.overlay.take() {
            Some(Overlay::Help { scroll }) => self.press_in_help(scroll, press),
            Some(Overlay::Menu(menu)) => self.press_in_menu(menu, press),
            Some(Overlay::Prompt(prompt)) => self.press_in_prompt(prompt, press),
            Some(Overlay::PocOrder(popup)) => self.press_in_poc_order(popup, press),
            None if self.launcher.is_some() && may_be_alt && press.code == KeyCode::Enter => self.ask_again(),
            None if self.launcher.is_some() => self.press_in_launcher(press),
            None => match self.look_up(press) {
                Some(action) if may_be_alt && action.changes_data() => self.ask_again(),
                action => action.into_iter().for_each(|action| self.perform(action)),
            },
        }
    }

    fn ask_again(&mut self) {
        self.notify(NoticeKind::Refused, "right after Esc, that may be part of another key; press it again");
    }

    /// In a prompt, Alt with a letter is a habit from the shell, and must not throw the text away.
    fn means_alt(&self, press: KeyPress) -> bool {
        let presses = [self.keyboard.pending_keys.as_slice(), &[press]].concat();
        matches!(self.overlay, Some(Overlay::Prompt(_)))
            || self.setup.keymap.lookup(self.nav.view.scopes(), &presses) != Lookup::Unbound
    }

    fn look_up(&mut self, press: KeyPress) -> Option<Action> {
        self.keyboard.pending_keys.push(press);
        match self.setup.keymap.lookup(self.nav.view.scopes(), &self.keyboard.pending_keys) {
            Lookup::Pending => None,
            Lookup::Unbound => {
                self.keyboard.pending_keys.clear();
                None
            }
            Lookup::Action(action) => {
                self.keyboard.pending_keys.clear();
                Some(action)
            }
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        match &mut self.overlay {
            Some(Overlay::Menu(menu)) => menu.edit_search(|input| input.paste(text)),
            Some(Overlay::Prompt(prompt)) => {
                prompt.input.paste(text);
                if let (Question::Filter { .. }, text) = (&prompt.question, prompt.input.text()) {
                    self.set_filter(&text);
                }
            }
            // Read as keys, an accidental paste would decide several leads.
            _ => self.notify(NoticeKind::Refused, "paste ignored: nothing here takes text"),
        }
    }

    fn press_in_help(&mut self, scroll: usize, press: KeyPress) {
        let by = match self.look_up(press) {
            Some(Action::Down) => 1,
            Some(Action::Up) => -1,
            Some(Action::PageDown | Action::HalfPageDown | Action::Mark) => 10,
            Some(Action::PageUp | Action::HalfPageUp) => -10,
            Some(Action::Top) => isize::MIN,
            Some(Action::Bottom) => isize::MAX,
            Some(Action::Back | Action::Quit | Action::Help | Action::Open) => return,
            Some(action) if action == Action::Palette || action.group() == "Views" => {
                return self.perform(action);
            }
            _ => 0,
        };
        self.overlay =
            Some(Overlay::Help { scroll: scroll.saturating_add_signed(by).min(self.geometry.overlay_last) });
    }

    fn press_in_menu(&mut self, mut menu: Menu, press: KeyPress) {
        let letter = press.typed().filter(|_| menu.search.is_none());
        let keyed = letter.and_then(|letter| menu.shown().position(|entry| entry.key == letter.to_string()));
        match (keyed, letter, menu.choice()) {
            (Some(index), ..) => return self.pick(menu, index),
            _ if cancels(press) || letter == Some('q') => return,
            _ if press.code == KeyCode::Enter || letter == Some(' ') => {
                let index = menu.cursor;
                return self.pick(menu, index);
            }
            (_, Some('a'), Some(Choice::Blocker { lead, blocker })) => {
                return self.ask_for_answer(lead.clone(), blocker.clone());
            }
            (_, Some('c'), Some(Choice::Blocker { lead, blocker })) => {
                return self.offer_kinds(lead.clone(), blocker.clone());
            }
            (_, Some('j'), _) => menu.step(1),
            (_, Some('k'), _) => menu.step(-1),
            _ => match distance(press) {
                Some(by) => menu.step(by),
                None => menu.edit_search(|input| input.press(press)),
            },
        }
        self.overlay = Some(Overlay::Menu(menu));
    }

    pub(super) fn pick(&mut self, mut menu: Menu, index: usize) {
        let entry = menu.shown().nth(index).cloned();
        // The menu stays open after a blocker is ticked, and after a disabled entry is chosen.
        if entry.as_ref().is_none_or(|entry| entry.disabled || matches!(entry.choice, Choice::Blocker { .. }))
        {
            menu.cursor = index;
            self.overlay = Some(Overlay::Menu(menu));
        }
        match entry {
            Some(entry) if entry.disabled => self.notify(NoticeKind::Refused, entry.aside),
            Some(entry) => self.choose(entry.choice),
            None => {}
        }
    }

    fn press_in_prompt(&mut self, mut prompt: Prompt, press: KeyPress) {
        if cancels(press) {
            if let Question::Filter { before } = prompt.question {
                self.set_filter(&before);
            }
            return;
        }
        if press.code == KeyCode::Enter {
            return self.answer(prompt.question, &prompt.input.text());
        }
        prompt.input.press(press);
        if let Question::Filter { .. } = prompt.question {
            match distance(press) {
                Some(by) => self.list_mut().step(by),
                None => self.set_filter(&prompt.input.text()),
            }
        }
        self.overlay = Some(Overlay::Prompt(prompt));
    }

    fn answer(&mut self, question: Question, text: &str) {
        match question {
            Question::Filter { .. } => {
                self.list()
                    .filter
                    .doubt
                    .clone()
                    .into_iter()
                    .for_each(|doubt| self.notify(NoticeKind::Refused, doubt));
            }
            Question::Note { records, .. } => self.save_note(records, text),
            Question::Assignee { records, .. } => self.assign(records, text),
            Question::Answer { lead, blocker } => self.save_answer(lead, blocker, text),
            Question::ExportTo(what, options) => self.export(what, options, text),
            Question::Command => self.update_launcher(|launcher| launcher.line = text.into()),
            Question::Cap(purpose) => self.take_cap(purpose, text),
            Question::Services => self.choose_services(text),
            Question::Keep => match shell_words::split(text) {
                Ok(names) => self.update_launcher(|launcher| launcher.keep = names),
                Err(why) => self.notify(NoticeKind::Refused, why.to_string()),
            },
            Question::ImportFrom if text.trim().is_empty() => {}
            Question::ImportFrom => {
                self.effects.push(Effect::Store(StoreRequest::Import(text.trim().into())))
            }
        }
    }
}
