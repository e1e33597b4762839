//! Writing Markdown in which untrusted text cannot become structure, HTML, a link, a mention or an image.

mod blocks;
mod inline;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use self::blocks::{Last, Writer};
pub use self::inline::{code_spans, inline};
use crate::base::outline::{Outline, Part};
use crate::base::text::UntrustedText;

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

    /// `head` is our own text, and the cells are a run's.
    pub fn table(&mut self, head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let row = |cells: Vec<String>| {
            format!("\n| {} |", Vec::from_iter(cells.iter().map(|it| inline(it))).join(" | "))
        };
        let rows: String = rows.into_iter().map(row).collect();
        self.block(format!("| {} |\n{}|{rows}", head.join(" | "), "|---".repeat(head.len())));
    }

    /// A bullet with a label, which is our own Markdown, and a run's text of any length.
    pub fn field(&mut self, label: impl Display, text: &UntrustedText) {
        self.bullet(format_args!("{label}:"));
        self.text.pop();
        Writer::new(&mut self.text, 2, Last::Label).text(&text.paragraphs());
        self.text.push('\n');
    }

    /// Like [`Markdown::field`], below the last bullet.
    pub fn detail(&mut self, label: &str, text: &UntrustedText) {
        self.text += &format!("  - {label}:");
        Writer::new(&mut self.text, 4, Last::Label).text(&text.paragraphs());
        self.text.push('\n');
    }

    pub fn paragraphs(&mut self, text: &UntrustedText) {
        let mut markdown = String::new();
        Writer::new(&mut markdown, 0, Last::Opening).text(&text.paragraphs());
        if !markdown.is_empty() {
            self.block(markdown);
        }
    }

    fn fenced(&mut self, code: &UntrustedText) {
        let mut markdown = String::new();
        Writer::new(&mut markdown, 0, Last::Opening).code("", &Vec::from_iter(code.paragraphs().split('\n')));
        self.block(markdown);
    }

    pub fn outline(&mut self, level: usize, outline: &Outline) {
        for part in &outline.0 {
            match part {
                Part::Heading(heading) => self.heading(level, heading.raw()),
                Part::Text(text) => self.paragraphs(text),
                Part::Item(label, text) if text.is_blank() => self.bullet(inline(label.raw())),
                Part::Item(label, text) => self.field(inline(label.raw()), text),
                Part::Field(label, text) => self.field(format_args!("**{}**", inline(label.raw())), text),
                Part::Code(code) => self.fenced(code),
                Part::Warning(text) => self.bullet(inline(text.raw())),
            }
        }
    }
}
