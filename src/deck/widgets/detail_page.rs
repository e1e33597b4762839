//! A page of wrapped text, built from the top down.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::wrap;
use super::wrap::WrapOptions;
use crate::base::outline::{Outline, Part};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Key, Link};

/// Below this, two columns would each be too narrow to read.
const TWO_COLUMNS_FROM: u16 = 70;
const GUTTER: u16 = 3;
const MAX_ALIGNED_LABEL: u16 = 22;

pub struct DetailPage<'a> {
    pub theme: &'a Theme,
    pub width: u16,
    /// Of the panel that shows the page. 0 where it is not known.
    pub height: u16,
    pub lines: Vec<Line<'static>>,
    links: Vec<(Range<usize>, Key)>,
    pinned: usize,
    /// The line to bring into view until the user scrolls.
    pub anchor: Option<usize>,
    /// A long file may stop after this many lines, since the reader is nowhere near the rest.
    pub wanted: usize,
}

/// A page after layout.
#[derive(Default)]
pub struct Page {
    pub lines: Vec<Line<'static>>,
    pub links: Vec<(Range<usize>, Key)>,
    /// This many lines at the top do not scroll.
    pub pinned: usize,
    pub anchor: Option<usize>,
    /// More lines may follow.
    pub is_partial: bool,
}

impl<'a> DetailPage<'a> {
    pub fn new(width: u16, theme: &'a Theme) -> Self {
        Self {
            theme,
            width,
            height: 0,
            lines: Vec::new(),
            links: Vec::new(),
            pinned: 0,
            anchor: None,
            wanted: usize::MAX,
        }
    }

    pub fn finish(self) -> Page {
        let is_partial = self.room() == 0;
        Page { lines: self.lines, links: self.links, pinned: self.pinned, anchor: self.anchor, is_partial }
    }

    /// How many more lines are wanted.
    pub fn room(&self) -> usize {
        self.wanted.saturating_sub(self.lines.len())
    }

    pub fn spans(&mut self, indent: u16, spans: impl IntoIterator<Item = Span<'static>>) {
        self.lines.extend(wrap::wrap(spans, WrapOptions::prose(self.width, indent)));
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.spans(0, [Span::raw(text.into())]);
    }

    pub fn styled(&mut self, key: &str, text: impl Into<String>) {
        self.spans(0, [self.theme.span(key, text)]);
    }

    pub fn warning(&mut self, text: impl Into<String>) {
        self.spans(2, [self.theme.span("warning", format!("! {}", text.into()))]);
    }

    /// Short items across the page, none of them split.
    pub fn items(
        &mut self,
        indent: u16,
        lead: Vec<Span<'static>>,
        items: impl IntoIterator<Item = Span<'static>>,
    ) {
        let (mut line, mut is_first) = (lead, true);
        for item in items {
            if !is_first && wrap::width(&line) as usize + 2 + item.width() > usize::from(self.width) {
                self.spans(indent, std::mem::replace(&mut line, vec![" ".repeat(indent.into()).into()]));
            } else if !is_first {
                line.push("  ".into());
            }
            line.push(item);
            is_first = false;
        }
        self.spans(indent, line);
    }

    pub fn code(&mut self, margin: &str, code: &str) {
        for line in code.lines() {
            let spans = [self.theme.span("muted", margin), self.theme.span("code", line)];
            self.lines
                .extend(wrap::wrap(spans, WrapOptions::code(self.width, margin.chars().count() as u16)));
        }
    }

    /// One empty line, unless the page begins here or already has one.
    pub fn blank(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, heading: impl Into<String>) {
        self.blank();
        self.styled("heading", heading);
    }

    pub fn pin(&mut self) {
        self.pinned = self.lines.len();
    }

    /// Labels with their values: in a column where there is room, and else run together.
    pub fn fields(&mut self, fields: impl IntoIterator<Item = (String, String)>) {
        let fields: Vec<_> =
            fields.into_iter().map(|(label, value)| (self.theme.span("label", label), value)).collect();
        let fits = |width: &u16| *width <= MAX_ALIGNED_LABEL && width.saturating_add(44) <= self.width;
        let column =
            fields.iter().map(|(label, _)| wrap::width(std::slice::from_ref(label))).filter(fits).max();
        for (label, value) in fields {
            let gap = column.and_then(|column| usize::from(column).checked_sub(label.width()));
            let indent = gap.and(column).map_or(2, |column| column + 2);
            self.spans(indent, [label, " ".repeat(gap.unwrap_or(0) + 2).into(), value.into()]);
        }
    }

    pub fn outline(&mut self, outline: &Outline) {
        for parts in outline.0.chunk_by(|a, b| matches!((a, b), (Part::Field(..), Part::Field(..)))) {
            match &parts[0] {
                Part::Heading(heading) => self.heading(heading.to_string()),
                Part::Text(text) => self.text(text.raw()),
                Part::Warning(text) => self.warning(text.raw()),
                Part::Code(code) => self.code("  │ ", code.raw()),
                Part::Item(label, text) => {
                    self.spans(2, [self.theme.span("label", label.to_string())]);
                    if !text.is_blank() {
                        self.spans(2, [format!("  {}", text.raw()).into()]);
                    }
                }
                Part::Field(..) => self.fields(parts.iter().filter_map(|part| match part {
                    Part::Field(label, value) => Some((label.to_string(), value.raw().into())),
                    _ => None,
                })),
            }
        }
    }

    /// Side by side where there is room, and else one below the other.
    pub fn beside(&mut self, left: &Outline, right: &Outline) {
        if self.width < TWO_COLUMNS_FROM {
            return [left, right].into_iter().for_each(|outline| self.outline(outline));
        }
        let width = (self.width - GUTTER) / 2;
        let [left, right] = [left, right].map(|outline| {
            let mut column = Self::new(width, self.theme);
            column.outline(outline);
            column.lines
        });
        for index in 0..left.len().max(right.len()) {
            let spans = |column: &[Line<'static>]| {
                column.get(index).map(|line| line.spans.clone()).unwrap_or_default()
            };
            let mut line = wrap::pad(spans(&left), width);
            line.push(self.theme.span("border", " │ "));
            line.extend(spans(&right));
            self.lines.push(line.into());
        }
    }

    pub fn links(&mut self, heading: &str, links: Vec<Link>) {
        if !links.is_empty() {
            self.heading(heading);
        }
        let column = links.iter().map(|link| link.kind.len()).max().unwrap_or(0) + 2;
        for link in links {
            let start = self.lines.len();
            self.spans(
                column as u16,
                [
                    self.theme.span("label", format!("{:column$}", link.kind)),
                    self.theme.span("link", link.label),
                ],
            );
            self.link_from(start, link.key);
        }
    }

    /// Makes the lines from `start` on lead to `key` when clicked.
    pub fn link_from(&mut self, start: usize, key: Key) {
        self.links.push((start..self.lines.len(), key));
    }
}
