//! One line of untrusted text as Markdown. The author's code spans stay code, and all else is escaped.

use std::ops::Range;

use foldhash::HashMap;

use crate::base::text;

/// Renderers give up on very long runs of backticks, which would leave the code between them live.
const MAX_SPAN_BACKTICKS: usize = 8;

/// Untrusted text as one line of Markdown that renders as that text wherever it is placed, a table's cell included.
pub fn inline(untrusted: &str) -> String {
    let text = text::visible(untrusted);
    let lines = text.split('\n').map(str::trim).filter(|line| !line.is_empty());
    write(&Vec::from_iter(lines).join(" "), Pipes::OutsideCode)
}

/// A trimmed line of visible text, for a paragraph.
pub fn line(line: &str) -> String {
    write(line, Pipes::Kept)
}

/// A table splits its cells at a `|` even in a code span.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipes {
    Kept,
    OutsideCode,
}

fn write(line: &str, pipes: Pipes) -> String {
    let (mut markdown, mut done) = (String::with_capacity(line.len()), 0);
    for (opening, closing) in code_spans(line) {
        prose(&line[done..opening.start], &mut markdown);
        let (backticks, code) = (&line[opening.clone()], &line[opening.end..closing.start]);
        if pipes == Pipes::Kept || !code.contains('|') {
            span(backticks, code, &mut markdown);
        } else if code.contains('`') {
            prose(code, &mut markdown);
        } else {
            for (index, piece) in code.split('|').enumerate() {
                markdown.push_str(if index > 0 { "\\|" } else { "" });
                if !piece.is_empty() {
                    span("`", piece, &mut markdown);
                }
            }
        }
        done = closing.end;
    }
    prose(&line[done..], &mut markdown);
    markdown
}

/// The opening and the closing backticks of each span, paired as CommonMark pairs them.
pub fn code_spans(line: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, _) in line.match_indices('`') {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    let mut next_of_length = HashMap::default();
    let mut closers =
        Vec::from_iter((0..runs.len()).rev().map(|index| next_of_length.insert(runs[index].len(), index)));
    closers.reverse();
    let (mut spans, mut index) = (Vec::new(), 0);
    while index < runs.len() {
        if let Some(closer) = closers[index].filter(|_| runs[index].len() <= MAX_SPAN_BACKTICKS) {
            spans.push((runs[index].clone(), runs[closer].clone()));
            index = closer;
        }
        index += 1;
    }
    spans
}

fn span(backticks: &str, code: &str, markdown: &mut String) {
    // Two spans that touched would merge their backticks into one run.
    if markdown.ends_with('`') {
        markdown.push(' ');
    }
    markdown.extend([backticks, code, backticks]);
}

fn prose(text: &str, markdown: &mut String) {
    for piece in text.split_inclusive(ends_a_word) {
        let word = piece.trim_end_matches(ends_a_word);
        if would_become_a_link(word) {
            span("`", word, markdown);
        } else {
            escape(word, markdown);
        }
        match &piece[word.len()..] {
            space if space.starts_with(char::is_whitespace) && markdown.is_empty() => {}
            " " | "\t" if markdown.ends_with(' ') => {}
            "\t" => markdown.push(' '),
            end => escape(end, markdown),
        }
    }
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "`<>[]()|\\\"'".contains(character)
}

/// GitHub links addresses, mentions and references to issues in spite of escapes, but leaves code alone.
fn would_become_a_link(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let precedes_a_number =
        |mark| word.split(mark).skip(1).any(|after: &str| after.starts_with(|it: char| it.is_ascii_digit()));
    ["://", "@", "www."].iter().any(|mark| word.contains(mark))
        || precedes_a_number("#")
        || precedes_a_number("gh-")
}

fn escape(word: &str, markdown: &mut String) {
    let starts_the_line = markdown.is_empty();
    let digits = word.bytes().take_while(u8::is_ascii_digit).count();
    for (at, character) in word.char_indices() {
        let (before, after) = (&word[..at], &word[at + character.len_utf8()..]);
        let needs_backslash = match character {
            '\\' | '*' | '[' | ']' | '|' | '~' | '#' | '$' | '{' | '}' => true,
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            '-' | '+' | '=' | ':' => starts_the_line && at == 0,
            '.' => starts_the_line && digits > 0 && at == digits,
            // An item's number has at most nine digits.
            ')' => (1..10).contains(&markdown.len()) && markdown.bytes().all(|byte| byte.is_ascii_digit()),
            '(' => markdown.ends_with(']'),
            _ => false,
        };
        match character {
            '<' => markdown.push_str("&lt;"),
            '>' => markdown.push_str("&gt;"),
            '`' => markdown.push_str("&#96;"),
            '&' if after.starts_with(|it: char| it.is_alphanumeric() || it == '#') => {
                markdown.push_str("&amp;")
            }
            _ if needs_backslash => markdown.extend(['\\', character]),
            _ => markdown.push(character),
        }
    }
}
