//! A file of the run: Markdown rendered, text as it is, anything else in hex.

use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::event::Content;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::{markdown, wrap};

pub fn compose(page: &mut DetailPage, app: &App, is_markdown: bool) {
    let is_cut = match &app.viewer.content {
        None | Some(Ok(Content::Source { .. } | Content::PocRuns { .. })) => {
            return page.styled("muted", "Reading…");
        }
        Some(Err(why)) => return page.warning(format!("{why:#}")),
        Some(Ok(Content::Outline(outline))) => return page.outline(outline),
        Some(Ok(Content::Text { text, cut })) => {
            match text.raw() {
                "" => page.styled("muted", "The file is empty."),
                text if is_markdown && !app.nav.raw => markdown::render(page, text),
                text => plain(page, text),
            }
            *cut
        }
        Some(Ok(Content::Binary { bytes, cut })) => {
            hex(page, bytes);
            *cut
        }
    };
    if is_cut {
        page.blank();
        page.warning(format!("The file goes on; {} opens all of it.", app.how_to_run(Action::Edit)));
    }
}

fn plain(page: &mut DetailPage, text: &str) {
    for line in text.lines() {
        let room @ 1.. = page.room() else { return };
        page.lines.extend(wrap::wrap(
            [line.to_owned().into()],
            wrap::WrapOptions::code(page.width, 0).at_most(room),
        ));
    }
}

fn hex(page: &mut DetailPage, bytes: &[u8]) {
    let across = if page.width >= 72 { 16 } else { 8 };
    for (index, row) in bytes.chunks(across).enumerate().take(page.room()) {
        let digits: String = row.iter().map(|byte| format!("{byte:02x} ")).collect();
        let letters: String =
            row.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' }).collect();
        let offset = page.theme.span("muted", format!("{:05x}  ", index * across));
        let spans = [
            offset,
            format!("{digits:width$} ", width = across * 3).into(),
            page.theme.span("code", letters),
        ];
        page.lines.push(wrap::clip(spans, page.width));
    }
}

pub fn can_copy(app: &App) -> bool {
    matches!(app.viewer.content, Some(Ok(Content::Text { .. } | Content::Outline(_))))
}

pub fn copy(app: &App) -> Option<String> {
    match &app.viewer.content {
        Some(Ok(Content::Outline(outline))) => Some(outline.plain()),
        Some(Ok(Content::Text { text, .. })) => Some(text.paragraphs().into_owned()),
        _ => None,
    }
}
