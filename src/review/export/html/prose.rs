//! A run's text in the pieces that the templates lay out. Only its code is recognised; no other markup is.

use crate::base::outline::{Outline, Part};
use crate::base::text;
use crate::review::export::markdown::code_spans;

/// Its hidden characters are spelled out.
pub struct Prose(pub Vec<Piece>);

pub enum Piece {
    Text(String),
    Code(String),
    CodeBlock(String),
}

pub enum Block {
    Heading(String),
    Text(Prose),
    Fields(Vec<(String, Prose)>),
    Code(String),
}

impl Prose {
    pub fn of(untrusted: &str) -> Self {
        let (text, mut pieces) = (text::visible(untrusted.trim()), Vec::new());
        let is_fence = |line: &&str| {
            line.trim().strip_prefix("```").is_some_and(|it| it.chars().all(char::is_alphanumeric))
        };
        let lines = Vec::from_iter(text.lines());
        for (index, lines) in lines.split(is_fence).enumerate().filter(|(_, lines)| !lines.is_empty()) {
            match index % 2 {
                0 => add_spans(lines.join("\n").trim(), &mut pieces),
                _ => pieces.push(Piece::CodeBlock(lines.join("\n"))),
            }
        }
        Self(pieces)
    }

    pub fn line(untrusted: &str) -> Self {
        let mut pieces = Vec::new();
        add_spans(&Vec::from_iter(text::visible(untrusted).split_whitespace()).join(" "), &mut pieces);
        Self(pieces)
    }
}

fn add_spans(text: &str, pieces: &mut Vec<Piece>) {
    let mut done = 0;
    for (opening, closing) in code_spans(text) {
        pieces.push(Piece::Text(text[done..opening.start].into()));
        pieces.push(Piece::Code(text[opening.end..closing.start].into()));
        done = closing.end;
    }
    pieces.push(Piece::Text(text[done..].into()));
}

impl Block {
    pub fn all(outline: &Outline) -> Vec<Self> {
        let mut blocks = Vec::new();
        for part in &outline.0 {
            match (part, blocks.last_mut()) {
                (Part::Heading(heading), _) => blocks.push(Self::Heading(heading.to_string())),
                (Part::Text(text) | Part::Warning(text), _) => blocks.push(Self::Text(Prose::of(text.raw()))),
                (Part::Code(code), _) => blocks.push(Self::Code(code.paragraphs().into())),
                (Part::Field(label, text) | Part::Item(label, text), last) => {
                    let field = (label.to_string(), Prose::of(text.raw()));
                    match last {
                        Some(Self::Fields(fields)) => fields.push(field),
                        _ => blocks.push(Self::Fields(vec![field])),
                    }
                }
            }
        }
        blocks
    }
}
