//! Fitting text to a width. Hidden characters are spelled out here, so no view can forget to.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::base::text;

/// How lines are filled.
#[derive(Clone, Copy)]
pub struct WrapOptions {
    pub width: u16,
    /// Of every line but the first.
    pub indent: u16,
    /// What is past these ends in an ellipsis.
    pub max_lines: usize,
    /// Code keeps every space and breaks anywhere; prose breaks between words.
    pub is_code: bool,
}

impl WrapOptions {
    pub fn prose(width: u16, indent: u16) -> Self {
        Self { width, indent, max_lines: usize::MAX, is_code: false }
    }

    pub fn code(width: u16, indent: u16) -> Self {
        Self { is_code: true, ..Self::prose(width, indent) }
    }

    pub fn at_most(self, max_lines: usize) -> Self {
        Self { max_lines, ..self }
    }
}

pub fn width(spans: &[Span]) -> u16 {
    spans.iter().map(Span::width).sum::<usize>().try_into().unwrap_or(u16::MAX)
}

/// One line.
pub fn clip(spans: impl IntoIterator<Item = Span<'static>>, width: u16) -> Line<'static> {
    wrap(spans, WrapOptions::code(width, 0).at_most(1)).swap_remove(0)
}

/// Exactly `width` cells.
pub fn pad(spans: impl IntoIterator<Item = Span<'static>>, width: u16) -> Vec<Span<'static>> {
    let mut line = clip(spans, width);
    line.push_span(" ".repeat(usize::from(width).saturating_sub(line.width())));
    line.spans
}

/// Exactly `width` cells, and a space.
pub fn column(span: Span<'static>, width: u16) -> Vec<Span<'static>> {
    let mut spans = pad([span], width);
    spans.push(" ".into());
    spans
}

/// At least one line.
pub fn wrap(spans: impl IntoIterator<Item = Span<'static>>, options: WrapOptions) -> Vec<Line<'static>> {
    let width = usize::from(options.width.max(1));
    let indent =
        if options.indent < options.width / 2 { options.indent } else { options.width.min(8) / 4 }.into();
    let mut builder = LineBuilder {
        lines: vec![Line::default()],
        used: 0,
        width,
        indent,
        options,
        is_cut: false,
        is_mid_word: false,
    };
    // A title of a megabyte is not worth measuring for a row of two lines. Combining marks take no cell.
    let most = options.max_lines.saturating_mul(width * 8);
    'spans: for span in spans {
        let content = if span.content.len() > most {
            text::shorten(&span.content, most)
        } else {
            span.content.as_ref().into()
        };
        let content = text::visible(&content);
        let content = if content.contains('\t') { content.replace('\t', "    ").into() } else { content };
        for (index, paragraph) in content.split('\n').enumerate() {
            if index > 0 {
                builder.break_line();
            }
            for word in paragraph.split_inclusive(' ') {
                builder.add(word, span.style);
                if builder.is_cut {
                    break 'spans;
                }
            }
        }
    }
    builder.finish()
}

struct LineBuilder {
    lines: Vec<Line<'static>>,
    used: usize,
    width: usize,
    indent: usize,
    options: WrapOptions,
    is_cut: bool,
    /// The last piece did not end in a space. The line cannot tell, since a full one drops its final space.
    is_mid_word: bool,
}

impl LineBuilder {
    fn add(&mut self, word: &str, style: Style) {
        let (whole, visible_width) = (word.width(), word.trim_end_matches(' ').width());
        let is_mid_word = std::mem::replace(&mut self.is_mid_word, !word.ends_with(' '));
        let is_last_line = self.lines.len() == self.options.max_lines;
        let moves_whole = !self.options.is_code && !is_last_line && self.indent + visible_width <= self.width;
        if self.used + visible_width > self.width && moves_whole {
            // A word that spans two styles, such as code followed by a comma, moves to the next line whole.
            let begun = if is_mid_word {
                self.take_begun_word(self.width - self.indent - visible_width)
            } else {
                None
            };
            self.break_line();
            begun.into_iter().for_each(|span| self.put(&span.content, span.width(), span.style));
        }
        if self.used + whole <= self.width {
            return self.put(word, whole, style);
        }
        for cluster in word.graphemes(true) {
            if self.used + cluster.width() > self.width {
                if cluster == " " && (!self.options.is_code || is_last_line) {
                    continue;
                }
                self.break_line();
            }
            if self.is_cut {
                return;
            }
            self.put(cluster, cluster.width(), style);
        }
    }

    /// Removes the unfinished word that ends the line, if it is no wider than `room`.
    fn take_begun_word(&mut self, room: usize) -> Option<Span<'static>> {
        let last = self.lines.last_mut()?.spans.last_mut()?;
        let start = last.content.rfind(' ').map_or(0, |space| space + 1);
        let width = last.content[start..].width();
        (1..=room).contains(&width).then(|| Span::styled(last.content.to_mut().split_off(start), last.style))
    }

    fn put(&mut self, text: &str, width: usize, style: Style) {
        let Some(line) = self.lines.last_mut() else { return };
        match line.spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => line.push_span(Span::styled(text.to_owned(), style)),
        }
        self.used += width;
    }

    fn break_line(&mut self) {
        self.is_cut |= self.lines.len() >= self.options.max_lines;
        if !self.is_cut {
            self.lines.push(Line::from(" ".repeat(self.indent)));
            self.used = self.indent;
        }
    }

    fn finish(mut self) -> Vec<Line<'static>> {
        if let Some(line) = self.lines.last_mut().filter(|_| self.is_cut) {
            while line.width() >= self.width
                && let Some(last) = line.spans.last_mut()
            {
                match last.content.grapheme_indices(true).next_back() {
                    Some((start, _)) => last.content.to_mut().truncate(start),
                    None => drop(line.spans.pop()),
                }
            }
            line.push_span("…");
        }
        // A long file keeps tens of thousands of these.
        self.lines.iter_mut().for_each(|line| line.spans.shrink_to_fit());
        self.lines
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lines(text: &str, options: WrapOptions) -> Vec<String> {
        wrap([Span::raw(text.to_owned())], options)
            .iter()
            .map(|line| line.to_string().trim_end().into())
            .collect()
    }

    #[test]
    fn prose_breaks_between_words_and_hangs() {
        assert_eq!(lines("one two three\nfour", WrapOptions::prose(8, 2)), ["one two", "  three", "  four"]);
        assert_eq!(lines("one two three four", WrapOptions::prose(8, 0).at_most(2)), ["one two", "three f…"]);
        assert_eq!(lines("日本語のテキスト", WrapOptions::prose(5, 0)), ["日本", "語の", "テキ", "スト"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn words_that_fit_are_neither_split_nor_joined(text in "([a-z]{1,6} ){0,30}", width in 8u16..30) {
            let wrapped = lines(&text, WrapOptions::prose(width, 2)).join(" ");
            prop_assert!(wrapped.split_whitespace().eq(text.split_whitespace()), "{}", wrapped);
        }

        #[test]
        fn nothing_is_lost_and_nothing_overflows(text in "([a-z]{1,12}| |\n|語|é|\u{1b}){0,30}", width in 4u16..30) {
            let wrapped = lines(&text, WrapOptions::prose(width, 2));
            prop_assert!(wrapped.iter().all(|line| line.width() <= usize::from(width)));
            prop_assert_eq!(wrapped.concat().replace(' ', ""), text::visible(&text).replace([' ', '\n'], ""));
        }
    }
}
