//! Writing Markdown in which untrusted text cannot become structure, HTML, a link, a mention or an image.

use std::fmt::Display;

use crate::outline::{Outline, Part};
use crate::text::{self, Prose};

#[derive(Default)]
pub struct Markdown {
    pub text: String,
    in_list: bool,
}

impl Markdown {
    /// Adds a block of our own Markdown. Whatever in it came from a run has been through [`inline`].
    pub fn block(&mut self, markdown: impl Display) {
        self.in_list = false;
        self.text += &format!("{}{markdown}\n", if self.text.is_empty() { "" } else { "\n" });
    }

    pub fn heading(&mut self, level: usize, title: &str) {
        self.block(format!("{} {}", "#".repeat(level), inline(title)));
    }

    pub fn bullet(&mut self, markdown: impl Display) {
        if self.in_list {
            self.text += &format!("- {markdown}\n");
        } else {
            self.block(format!("- {markdown}"));
        }
        self.in_list = true;
    }

    /// A bullet below the last one.
    pub fn detail(&mut self, label: &str, text: &Prose) {
        self.text += &format!("  - {label}: {}\n", inline(text.raw()));
    }

    pub fn paragraphs(&mut self, text: &Prose) {
        text.paragraphs()
            .split("\n\n")
            .filter(|it| !it.trim().is_empty())
            .for_each(|it| self.block(inline(it)));
    }

    fn fenced(&mut self, code: &Prose) {
        let code = code.paragraphs();
        let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        self.block(format!("{fence}text\n{code}\n{fence}"));
    }

    pub fn outline(&mut self, level: usize, outline: &Outline) {
        for part in &outline.0 {
            match part {
                Part::Heading(heading) => self.heading(level, heading.raw()),
                Part::Text(text) => self.paragraphs(text),
                Part::Item(label, text) if text.is_blank() => self.bullet(inline(label.raw())),
                Part::Item(label, text) => {
                    self.bullet(format!("{}: {}", inline(label.raw()), inline(text.raw())))
                }
                Part::Field(label, text) => {
                    self.bullet(format!("**{}**: {}", inline(label.raw()), inline(text.raw())))
                }
                Part::Code(code) => self.fenced(code),
                Part::Warning(text) => self.bullet(inline(text.raw())),
            }
        }
    }
}

/// Untrusted text as one line of Markdown that renders as that text, wherever it is placed.
pub fn inline(untrusted: &str) -> String {
    let line = text::visible(untrusted).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut escaped = String::with_capacity(line.len());
    let mut rest = line.as_str();
    while let Some(character) = rest.chars().next() {
        if let Some((code, after)) = code_span(rest) {
            // Two spans that touched would merge their backticks into one run.
            let gap = if escaped.ends_with('`') { " " } else { "" };
            escaped += &format!("{gap}`{code}`");
            rest = after;
            continue;
        }
        let word_length =
            rest.find(|it| !is_word_character(it)).unwrap_or(rest.len()).max(character.len_utf8());
        for character in rest[..word_length].chars() {
            escape(character, &mut escaped);
        }
        rest = &rest[word_length..];
    }
    escaped
}

fn escape(character: char, escaped: &mut String) {
    let starts_a_list = match character {
        '-' | '+' | '=' => escaped.is_empty(),
        '.' | ')' => !escaped.is_empty() && escaped.bytes().all(|byte| byte.is_ascii_digit()),
        _ => false,
    };
    match character {
        '<' => escaped.push_str("&lt;"),
        '>' => escaped.push_str("&gt;"),
        '&' => escaped.push_str("&amp;"),
        '`' => escaped.push_str("&#96;"),
        '(' if escaped.ends_with(']') => escaped.push_str("\\("),
        '\\' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '{' | '}' => escaped.extend(['\\', character]),
        _ if starts_a_list => escaped.extend(['\\', character]),
        _ => escaped.push(character),
    }
}

fn is_word_character(character: char) -> bool {
    !" `<>[]()|\\\"'".contains(character)
}

/// The code that `text` starts with, and what follows: a plain span of the author's, or a word that
/// GitHub would turn into a link. Escapes do not stop that, but code is left alone.
fn code_span(text: &str) -> Option<(&str, &str)> {
    if let Some((code, after)) = text.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        let is_plain =
            !code.is_empty() && code.trim() == code && !code.contains(['<', '>', '[', ']', '|', '\\']);
        return is_plain.then_some((code, after));
    }
    let word = text.split(|it| !is_word_character(it)).next()?;
    let refers_to_an_issue =
        word.split('#').skip(1).any(|after| after.starts_with(|it: char| it.is_ascii_digit()));
    let links = word.contains("://") || word.contains('@') || word.to_ascii_lowercase().contains("www.");
    (links || refers_to_an_issue).then(|| text.split_at(word.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    const MARKUP: &str =
        r"([-+=#>|*_~`!<&\\\[\]()$:. \n\t]|```|1\.|a|<b>|&lt;|https://x\.example|www\.x|@x|#1){1,14}";

    #[test]
    fn prose_stays_readable() {
        assert_eq!(
            inline("Run `make test`, then see (a).\nDone - yes!"),
            "Run `make test`, then see (a). Done - yes!"
        );
        assert_eq!(inline("[a](https://x.example/) @me"), "\\[a\\]\\(`https://x.example/`) `@me`");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn inline_text_renders_as_itself_and_nothing_else(text in MARKUP) {
            let markdown = inline(&text);
            let mut rendered = String::new();
            for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                match event {
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    Event::Code(code) => rendered += &code,
                    Event::Text(words) => {
                        prop_assert!(!["://", "www.", "@"].iter().any(|link| words.contains(link)), "{}", markdown);
                        rendered += &words;
                    }
                    other => prop_assert!(false, "{:?} from {}", other, markdown),
                }
            }
            let letters = |text: &str| text.replace([' ', '\n', '\t', '`'], "");
            prop_assert_eq!(letters(&rendered), letters(&text));
        }

        #[test]
        fn code_cannot_close_its_fence(code in MARKUP) {
            let mut markdown = Markdown::default();
            markdown.fenced(&code.as_str().into());
            let events: Vec<_> = Parser::new(&markdown.text).collect();
            let inner = &events[1..events.len() - 1];
            prop_assert!(inner.iter().all(|event| matches!(event, Event::Text(_))), "{:?}", events);
        }
    }
}
