//! The notices of `auditdeck shell`. The program has every row, so they are drawn over it, briefly.

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::Style;
use ratatui::symbols::border;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use crate::base::text;
use crate::terminal::pane::{CHORD, ClipboardMode, HeldStyles, Hints, Notice, Pane};

const SHOWN_FOR: Duration = Duration::from_secs(4);

/// More than the kinds of notice that a program can cause at will, so it cannot push one out of sight.
const MAX_NOTICES: usize = 7;

/// The held write's box has this much room, even if it then covers a notice.
const BOX_ROWS: u16 = 8;

/// Rows kept free between the cursor and the bars below it.
const CLEARANCE: u16 = 1;

const BAR: Style = Style::new().reversed();

/// ASCII and no colour, which every terminal and every theme can show.
const HELD: HeldStyles = HeldStyles {
    lines: border::Set {
        top_left: "+",
        top_right: "+",
        bottom_left: "+",
        bottom_right: "+",
        vertical_left: "|",
        vertical_right: "|",
        horizontal_top: "-",
        horizontal_bottom: "-",
    },
    border: Style::new(),
    text: BAR,
    warning: Style::new().bold(),
    key: Style::new().bold(),
};

pub struct Overlay {
    program: String,
    /// What the greeting says of where the program runs.
    pub place: &'static str,
    mode: ClipboardMode,
    greeting: Option<Instant>,
    warning: Option<(String, Instant)>,
    /// Each with the time at which it goes.
    notices: Vec<(Notice, Instant)>,
    pub asks_to_leave: bool,
}

impl Overlay {
    pub fn new(program: String, mode: ClipboardMode, warning: Option<String>, now: Instant) -> Self {
        let (program, until) = (text::shorten(&program, 24).into_owned(), now + SHOWN_FOR);
        let warning = warning.map(|warning| (warning, until));
        Self {
            program,
            place: "not sandboxed",
            mode,
            greeting: Some(until),
            warning,
            notices: Vec::new(),
            asks_to_leave: false,
        }
    }

    pub fn dismiss_greeting(&mut self) {
        self.greeting = None;
    }

    pub fn warn(&mut self, warning: String, now: Instant) {
        self.warning = Some((warning, now + SHOWN_FOR));
    }

    pub fn notify(&mut self, notice: Notice, now: Instant) {
        // The box says it already.
        if matches!(notice, Notice::Held { .. }) {
            return;
        }
        if let Some((earlier, until)) = self.notices.iter_mut().find(|(earlier, _)| earlier.repeats(&notice))
        {
            earlier.absorb(&notice);
            *until = now + SHOWN_FOR;
            return;
        }
        // Only the latest copy is on the clipboard, and only the latest owner has the mouse.
        self.notices.retain(|(earlier, _)| {
            let both_copy = earlier.is_copy() && notice.is_copy();
            !(both_copy || matches!((earlier, &notice), (Notice::Mouse(_), Notice::Mouse(_))))
        });
        self.notices.push((notice, now + SHOWN_FOR));
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES));
    }

    pub fn deadline(&self) -> Option<Instant> {
        let notices = self.notices.iter().map(|&(_, until)| until);
        notices.chain(self.greeting).chain(self.warning.as_ref().map(|&(_, until)| until)).min()
    }

    /// Returns the cursor, unless it is now covered.
    pub fn render(
        &mut self,
        pane: &Pane,
        cursor: Option<Position>,
        buffer: &mut Buffer,
        now: Instant,
    ) -> Option<Position> {
        self.notices.retain(|&(_, until)| now < until);
        self.warning.take_if(|(_, until)| now >= *until);
        self.greeting.take_if(|until| now >= *until);

        let area = buffer.area;
        if self.greeting.is_some() {
            // In the corner that programs use least.
            let greeting = format!(" {}; clipboard: {}; {CHORD} commands ", self.place, self.mode);
            let size = Size::new(area.width.min(greeting.len() as u16), area.height.min(1));
            let corner =
                Rect::from((Position::new(area.right() - size.width, area.bottom() - size.height), size));
            Clear.render(corner, buffer);
            Line::styled(greeting, BAR).render(corner, buffer);
        }

        let notices = self.notices.iter().map(|(notice, _)| notice.to_string());
        let messages = notices.chain(self.warning.iter().map(|(warning, _)| warning.clone()));
        let room = usize::from(area.width).saturating_sub(1);
        let mut lines: Vec<Line> =
            messages.map(|text| Line::raw(format!(" {}", text::shorten(&text, room)))).collect();
        lines.extend(self.bar(pane.hints(), area.width));

        // At the bottom, unless that is where the program is at work.
        let height = area.height.min(lines.len() as u16);
        let at_top = cursor.is_some_and(|cursor| cursor.y + height + CLEARANCE >= area.bottom());
        let bars = Rect { y: if at_top { area.top() } else { area.bottom() - height }, height, ..area };
        Clear.render(bars, buffer);
        for (line, row) in lines.into_iter().rev().zip(bars.rows().rev()) {
            line.style(BAR).render(row, buffer);
        }

        let height = (area.height - height).max(BOX_ROWS).min(area.height);
        let free = Rect { y: if at_top { area.bottom() - height } else { area.top() }, height, ..area };
        let held = pane.held(now).map_or(Rect::ZERO, |held| held.render(free, buffer, &HELD));
        cursor.filter(|&cursor| !bars.contains(cursor) && !held.contains(cursor))
    }

    fn bar(&self, hints: Hints, width: u16) -> Vec<Line<'static>> {
        let program = &self.program;
        if self.asks_to_leave {
            return vec![hint_line(format!("End {program}?"), &[("y", "end it"), ("n", "keep it")], width)];
        }
        match hints.status {
            Some(status) if hints.takes_commands => {
                let facts =
                    format!("{program} is not sandboxed; clipboard: {}; mouse: {}", self.mode, hints.mouse);
                vec![hint_line(facts, &[], width), hint_line(status, &hints.keys, width)]
            }
            Some(status) => vec![hint_line(status, &hints.keys, width)],
            None => Vec::new(),
        }
    }
}

/// As many whole hints as fit.
fn hint_line(status: String, keys: &[(&'static str, &'static str)], width: u16) -> Line<'static> {
    let mut line = Line::raw(format!(" {status}"));
    for &(key, action) in keys {
        let hint = [Span::styled(format!("  {key} "), Style::new().bold()), Span::raw(action)];
        if line.width() + hint.iter().map(Span::width).sum::<usize>() > usize::from(width) {
            break;
        }
        line.extend(hint);
    }
    line
}
