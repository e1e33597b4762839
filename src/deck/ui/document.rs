//! A file of the run: Markdown rendered, text as it is, anything else in hex.

use super::detail_page::DetailPage;
use super::{markdown, wrap};
use crate::deck::action::Action;
use crate::deck::app::App;
use crate::deck::app::event::Content;

pub fn compose(sheet: &mut DetailPage, app: &App, is_markdown: bool) {
    let is_cut = match &app.viewer.content {
        None | Some(Ok(Content::Source { .. })) => return sheet.styled("muted", "Reading…"),
        Some(Err(why)) => return sheet.warning(why),
        Some(Ok(Content::Outline(outline))) => return sheet.outline(outline),
        Some(Ok(Content::Text { text, cut })) => {
            match text.raw() {
                "" => sheet.styled("muted", "The file is empty."),
                text if is_markdown && !app.raw => markdown::render(sheet, text),
                text => plain(sheet, text),
            }
            *cut
        }
        Some(Ok(Content::Binary { bytes, cut })) => {
            hex(sheet, bytes);
            *cut
        }
    };
    if is_cut {
        sheet.blank();
        sheet.warning(format!("The file goes on; {} opens all of it.", app.way_to(Action::Edit)));
    }
}

fn plain(sheet: &mut DetailPage, text: &str) {
    for line in text.lines() {
        let room @ 1.. = sheet.room() else { return };
        sheet
            .lines
            .extend(wrap::wrap([line.to_owned().into()], wrap::Flow::code(sheet.width, 0).at_most(room)));
    }
}

fn hex(sheet: &mut DetailPage, bytes: &[u8]) {
    let across = if sheet.width >= 72 { 16 } else { 8 };
    for (index, row) in bytes.chunks(across).enumerate().take(sheet.room()) {
        let digits: String = row.iter().map(|byte| format!("{byte:02x} ")).collect();
        let letters: String =
            row.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' }).collect();
        let offset = sheet.theme.span("muted", format!("{:05x}  ", index * across));
        let spans = [
            offset,
            format!("{digits:width$} ", width = across * 3).into(),
            sheet.theme.span("code", letters),
        ];
        sheet.lines.push(wrap::clip(spans, sheet.width));
    }
}
