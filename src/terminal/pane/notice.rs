//! What a pane tells the user, in safe words, and the box that shows a held write.

use std::borrow::Cow;
use std::fmt;

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::border;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding, Widget};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

use super::clipboard_request::Fault;
use super::command::{APPLY, CHORD};
use super::emulator::MAX_MARKS;
use super::gate::{Edge, HeldWrite};
use super::input::Refusal;
use super::mouse::MouseOwner;
use crate::base::text;
use crate::terminal::clipboard::Route;

const PREVIEW_CHARACTERS: usize = 600;
const PREVIEW_ROWS: usize = 4;

/// A longer run of spaces is counted, since padding could push the harmful part out of sight.
const MAX_PADDING: usize = 8;

/// Its `Display` is one safe line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The user's own selection.
    Copied(Summary),
    /// A write by the program.
    Applied(Summary),
    /// One of the two above, where the text is not known to have reached the clipboard.
    Unconfirmed {
        caveat: &'static str,
        copy: Box<Notice>,
    },
    Held {
        bytes: usize,
    },
    Expired {
        writes: usize,
    },
    Dropped {
        why: Dropped,
        writes: usize,
    },
    ReadRefused,
    Mouse(MouseOwner),
    NothingSelected,
    InputRefused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Dropped {
    #[strum(to_string = "the clipboard mode is off")]
    Off,
    #[strum(to_string = "another is held")]
    AnotherIsHeld,
    #[strum(to_string = "you discarded it")]
    ByUser,
    #[strum(to_string = "{0}")]
    Unusable(Fault),
}

impl Notice {
    /// The notice of a copy, once it is known which way the text went.
    pub fn sent_by(self, route: Route) -> Self {
        match route.caveat() {
            Some(caveat) => Self::Unconfirmed { caveat, copy: Box::new(self) },
            None => self,
        }
    }

    pub fn is_copy(&self) -> bool {
        matches!(self, Self::Copied(_) | Self::Applied(_) | Self::Unconfirmed { .. })
    }

    /// Whether `later` says the same again, so that one line can stand for both.
    pub fn repeats(&self, later: &Self) -> bool {
        match (self, later) {
            (Self::Expired { .. }, Self::Expired { .. }) => true,
            (Self::Dropped { why, .. }, Self::Dropped { why: later, .. }) => why == later,
            _ => self == later,
        }
    }

    /// Adds the count of a notice that [`Notice::repeats`] this one.
    pub fn absorb(&mut self, later: &Self) {
        if let (
            Self::Expired { writes } | Self::Dropped { writes, .. },
            Self::Expired { writes: more } | Self::Dropped { writes: more, .. },
        ) = (self, later)
        {
            *writes += more;
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let writes = |number: &usize| text::count(*number, "clipboard write");
        match self {
            Self::Copied(summary) => write!(out, "Copied {summary}"),
            Self::Applied(summary) => write!(out, "Clipboard write applied, {summary}"),
            Self::Unconfirmed { caveat, copy } => match &**copy {
                Self::Copied(summary) => write!(out, "{caveat}: {summary}"),
                applied => write!(out, "{caveat}: {applied}"),
            },
            Self::Held { bytes } => {
                write!(out, "Clipboard write held, {}: {APPLY} applies it", text::count(*bytes, "byte"))
            }
            Self::Expired { writes: number } => write!(out, "{} expired; nothing was copied", writes(number)),
            Self::Dropped { why, writes: number } => write!(out, "{} dropped: {why}", writes(number)),
            Self::ReadRefused => out.write_str("The program asked to read the clipboard and got nothing"),
            Self::Mouse(MouseOwner::Program) => {
                out.write_str("The program has the mouse, and sees what you select with it")
            }
            Self::Mouse(MouseOwner::Auditdeck) => {
                out.write_str("auditdeck has the mouse: a drag copies text")
            }
            Self::NothingSelected => out.write_str("Nothing is selected: v starts a selection"),
            Self::InputRefused(Refusal::TooLarge) => {
                out.write_str("The paste was not sent: it is over 4 MiB")
            }
            Self::InputRefused(Refusal::NotReading) => out.write_str("Not sent: the program is not reading"),
            Self::InputRefused(Refusal::Ended) => write!(out, "The program has ended: {CHORD} for commands"),
        }
    }
}

/// What the user needs to know of a text before trusting it to a clipboard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub bytes: usize,
    pub newlines: usize,
    /// The beginning, on one safe line.
    pub preview: String,
    /// Whether `preview` reaches the end of the text.
    pub is_whole: bool,
}

impl Summary {
    pub fn of(text: &str) -> Self {
        let (mut preview, mut rest) = (String::new(), text);
        for _ in 0..PREVIEW_CHARACTERS {
            let Some(character) = rest.chars().next() else { break };
            let unpadded = rest
                .trim_start_matches(|character: char| character.is_whitespace() && !character.is_control());
            let padding = rest[..rest.len() - unpadded.len()].chars().count();
            if padding > MAX_PADDING {
                preview += &format!("[{padding} spaces]");
                rest = unpadded;
            } else {
                preview.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        Self {
            bytes: text.len(),
            newlines: memchr::memchr_iter(b'\n', text.as_bytes()).count(),
            preview: text::one_line(&preview).graphemes(true).map(escape_if_illegible).collect(),
            is_whole: rest.is_empty(),
        }
    }
}

/// Spells out what would not show at all, or would spill over the cells around it.
fn escape_if_illegible(grapheme: &str) -> Cow<'_, str> {
    let marks = grapheme.chars().filter(|character| character.width() == Some(0)).count();
    let is_ordinary = matches!(grapheme.cell_width(), 1 | 2) && marks <= MAX_MARKS;
    if is_ordinary { grapheme.into() } else { grapheme.escape_default().collect() }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&text::count(self.bytes, "byte"))?;
        if self.newlines > 0 {
            write!(out, " with {}", text::count(self.newlines, "newline"))?;
        }
        write!(out, ": {}", text::shorten(&self.preview, 60))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct HeldStyles {
    pub lines: border::Set<'static>,
    pub border: Style,
    pub text: Style,
    pub warning: Style,
    pub key: Style,
}

impl HeldWrite {
    /// Draws the box along one edge of `area`, and returns the part that it covers.
    pub fn render(&self, area: Rect, buffer: &mut Buffer, styles: &HeldStyles) -> Rect {
        let area = area.intersection(buffer.area);
        let Summary { bytes, newlines, preview, is_whole } = &self.summary;
        let (size, seconds) = (text::count(*bytes, "byte"), self.time_left.as_millis().div_ceil(1000));
        let keys = Line::from_iter([
            Span::styled(format!(" {APPLY}"), styles.key),
            Span::raw(format!(" applies it, {seconds} s left ")),
        ]);
        let block = Block::bordered()
            .border_set(styles.lines)
            .border_style(styles.border)
            .style(styles.text)
            .padding(Padding::horizontal(1))
            .title(format!(" Clipboard write held: {size} "))
            .title_bottom(keys);

        // Warnings get their rows first: in a small pane it is the preview that gives way.
        let inner = block.inner(area);
        let mut warnings = Vec::new();
        if *newlines > 0 {
            let newlines = text::count(*newlines, "newline");
            warnings.push(format!("{newlines} (\\n): pasting this into a shell may run it"));
        }
        let mut rows = wrap(preview, inner.width);
        let room = usize::from(inner.height).saturating_sub(warnings.len());
        if rows.len() > room.min(PREVIEW_ROWS) || !is_whole {
            rows.truncate(room.saturating_sub(1).min(PREVIEW_ROWS));
            warnings.push("More follows than is shown here".to_owned());
        }
        let warnings = warnings.into_iter().map(|warning| Line::styled(warning, styles.warning));
        let lines: Vec<Line> = rows.into_iter().map(Line::raw).chain(warnings).collect();

        let height = area.height.min(lines.len() as u16 + 2);
        let y = if self.edge == Edge::Top { area.top() } else { area.bottom() - height };
        let covered = Rect { y, height, ..area };
        let inner = block.inner(covered);
        Clear.render(covered, buffer);
        block.render(covered, buffer);
        lines.iter().zip(inner.rows()).for_each(|(line, row)| line.render(row, buffer));
        covered
    }
}

/// Breaks at the edge rather than between words, so that no space is lost.
fn wrap(text: &str, width: u16) -> Vec<String> {
    let (mut rows, mut used) = (Vec::<String>::new(), 0);
    for grapheme in text.graphemes(true) {
        let needed = grapheme.cell_width();
        match rows.last_mut().filter(|_| used + needed <= width) {
            Some(row) => {
                row.push_str(grapheme);
                used += needed;
            }
            None => {
                rows.push(grapheme.to_owned());
                used = needed;
            }
        }
    }
    rows
}
