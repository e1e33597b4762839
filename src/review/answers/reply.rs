//! A reply's text, in the forms that quoting and rewrapping do not change.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text;

/// A run of letters and digits, or what is not shown of Markdown: an entity for a punctuation mark, or a fence's language.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| super::pattern(r"&(amp;)*(lt;|gt;|#96;)?|```+[a-z]*|[\p{Alphabetic}\p{N}]+"));
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| super::pattern(r"^([-*•]|\d{1,2}[.)]) "));

pub struct Reply {
    /// Without the marks of quoting, and with a line feed at the end of each line.
    pub text: String,
    lines: Vec<Line>,
    letters: String,
    /// Where each word starts, in `text` and in `letters`.
    words: Vec<(usize, usize)>,
}

struct Line {
    start: usize,
    /// How many times it was quoted.
    depth: usize,
}

/// Texts that a reply may repeat, by their letters and digits alone.
pub struct KnownTexts<T>(BTreeMap<Vec<u8>, Vec<T>>);

fn words(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    WORD.find_iter(text).filter(|word| !word.as_str().starts_with(['&', '`']))
}

pub fn letters(text: &str) -> String {
    words(text).map(|word| word.as_str()).collect()
}

impl<T> FromIterator<(String, T)> for KnownTexts<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(texts: I) -> Self {
        let mut known = BTreeMap::<_, Vec<T>>::new();
        for (text, value) in texts {
            known.entry(letters(&text::visible(&text)).into_bytes()).or_default().push(value);
        }
        known.remove(&b""[..]);
        Self(known)
    }
}

impl<T> KnownTexts<T> {
    fn longest_prefix_of(&self, mut letters: &[u8]) -> Option<(usize, &[T])> {
        loop {
            let (key, values) =
                self.0.range::<[u8], _>((Bound::Unbounded, Bound::Included(letters))).next_back()?;
            let shared = key.iter().zip(letters).take_while(|(ours, theirs)| ours == theirs).count();
            if shared == key.len() {
                return Some((shared, values));
            }
            letters = &letters[..shared];
        }
    }
}

impl Reply {
    pub fn new(original: &str) -> Self {
        let (mut text, mut lines) = (String::with_capacity(original.len()), Vec::new());
        for line in original.replace("\r\n", "\n").split(['\n', '\r']) {
            let content = line.trim_start_matches(|it: char| it == '>' || it.is_whitespace());
            lines.push(Line {
                start: text.len(),
                depth: line[..line.len() - content.len()].matches('>').count(),
            });
            text.extend([content.trim_end(), "\n"]);
        }
        let (mut letters, mut starts) = (String::new(), Vec::new());
        for word in words(&text) {
            starts.push((word.start(), letters.len()));
            letters.push_str(word.as_str());
        }
        Self { text, lines, letters, words: starts }
    }

    /// Counted from 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.lines.partition_point(|line| line.start <= offset)
    }

    pub fn depth(&self, offset: usize) -> usize {
        self.lines[self.line_number(offset) - 1].depth
    }

    /// The letters from the first word at or after `offset`, and where they start.
    fn letters_from(&self, offset: usize) -> (usize, &str) {
        let word = self.words.get(self.words.partition_point(|(start, _)| *start < offset));
        let start = word.map_or(self.letters.len(), |(_, start)| *start);
        (start, &self.letters[start..])
    }

    /// The offset in `text` after so many bytes of `letters`, if a word ends there.
    fn end_of_word(&self, letters: usize) -> Option<usize> {
        let next = self.words.partition_point(|(_, start)| *start < letters);
        let (in_text, in_letters) = self.words.get(next.checked_sub(1)?)?;
        let is_end = self.words.get(next).map_or(self.letters.len(), |(_, start)| *start) == letters;
        is_end.then(|| in_text + letters - in_letters)
    }

    /// Where `expected` ends, if that is what follows `offset`.
    pub fn after(&self, offset: usize, expected: &str) -> Option<usize> {
        let ((start, rest), expected) = (self.letters_from(offset), letters(&text::visible(expected)));
        match expected.len() {
            0 => Some(offset),
            length => self.end_of_word(start + length).filter(|_| rest.starts_with(&expected)),
        }
    }

    /// Which of the known texts follows `offset`, and where it ends.
    pub fn after_known<'a, T>(&self, offset: usize, known: &'a KnownTexts<T>) -> Option<(usize, &'a [T])> {
        let (start, rest) = self.letters_from(offset);
        let (length, values) = known.longest_prefix_of(rest.as_bytes())?;
        Some((self.end_of_word(start + length)?, values))
    }

    /// The lines of a range that were quoted fewer times than `depth`, and so were written later.
    pub fn written_later(&self, range: Range<usize>, depth: usize) -> String {
        let lines = self.text[range.clone()]
            .split_inclusive('\n')
            .zip(&self.lines[self.line_number(range.start) - 1..]);
        lines.filter(|(_, line)| line.depth < depth).map(|(text, _)| text).collect()
    }
}

/// Joins the lines of each paragraph, so that it does not matter where they were wrapped. Lists and fenced code stay.
pub fn unwrapped(text: &str) -> String {
    let (mut joined, mut is_code, mut separator) = (String::new(), false, "");
    for line in text.trim().lines() {
        let is_fence = line.starts_with("```");
        if line.is_empty() {
            separator = "\n\n";
            continue;
        }
        if separator == " " && (is_code || is_fence || LIST_ITEM.is_match(line)) {
            separator = "\n";
        }
        joined.extend([separator, line]);
        is_code ^= is_fence;
        separator = if is_fence { "\n" } else { " " };
    }
    joined
}
