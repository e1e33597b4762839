//! The last pass over a frame, which replaces colours and characters that the terminal cannot draw.

use ratatui::buffer::Buffer;
use ratatui::style::Color;
use unicode_width::UnicodeWidthStr;

/// What the terminal is taken to be capable of.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub ascii: bool,
    pub colour: bool,
}

/// A base character and as many combining marks as real text has.
const MAX_CHARACTERS_IN_A_CELL: usize = 4;

pub fn finish(buffer: &mut Buffer, capabilities: Capabilities) {
    for cell in &mut buffer.content {
        if !capabilities.colour {
            (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
        }
        let symbol = cell.symbol();
        if symbol.is_ascii() {
            continue;
        }
        if capabilities.ascii {
            cell.set_char(symbol.chars().next().map_or(' ', in_ascii));
        } else if symbol.chars().nth(1).is_some() {
            // Terminals disagree on the width of joined emoji, so only the first is kept.
            let joins =
                |character: &char| matches!(character, '\u{200D}' | '\u{FE0F}' | '\u{1F3FB}'..='\u{1F3FF}');
            let plain: String =
                symbol.chars().take_while(|it| !joins(it)).take(MAX_CHARACTERS_IN_A_CELL).collect();
            cell.set_symbol(if plain.width() == 0 { "?" } else { &plain });
        }
    }
}

fn in_ascii(character: char) -> char {
    match character {
        '─' | '–' | '—' => '-',
        '│' => '|',
        '┌' | '┐' | '└' | '┘' | '├' | '┤' | '✓' => '+',
        '┃' | '▇' | '█' => '#',
        '▒' | '━' | '▅' | '▆' => '=',
        '▓' => '%',
        '▃' | '▄' => ':',
        '▁' | '▂' | '░' | '·' | '…' => '.',
        '●' => '@',
        '○' => 'o',
        '◆' | '•' => '*',
        '✗' => 'x',
        '▸' | '→' => '>',
        '◂' => '<',
        '▾' => 'v',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ if character.is_ascii() => character,
        _ => '?',
    }
}
