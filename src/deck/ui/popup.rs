//! Help, menus and questions, over the panels.

use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::footer;
use crate::base::text;
use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::event::Exportable;
use crate::deck::app::mouse::ClickTarget;
use crate::deck::app::overlay::{Entry, Menu, Overlay, Prompt, Question};
use crate::deck::app::{App, canvas};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::WrapOptions;
use crate::deck::widgets::{split_top, wrap};
use crate::review::filter;

const MAX_WIDTH: u16 = 96;

pub fn draw(canvas: &mut Canvas, body: Rect) {
    match &canvas.app.overlay {
        Some(Overlay::Help { scroll }) => help(canvas, body, *scroll),
        Some(Overlay::Menu(open)) => menu(canvas, body, open),
        Some(Overlay::Prompt(open)) => prompt(canvas, body, open),
        Some(Overlay::PocOrder(popup)) => super::poc_order::draw(canvas, body, *popup),
        None => {}
    }
}

fn inner_width(body: Rect) -> u16 {
    body.width.min(MAX_WIDTH).saturating_sub(4)
}

/// Clears and frames room for `lines`, or as many as fit, and returns its inside.
fn frame(canvas: &mut Canvas, body: Rect, title: &str, lines: usize) -> Rect {
    let (width, height) =
        ((inner_width(body) + 4).min(body.width), (lines + 2).min(body.height.into()) as u16);
    let area =
        Rect { x: body.x + (body.width - width) / 2, y: body.y + (body.height - height) / 2, width, height };
    // A wide character that straddles the left edge would otherwise cover the frame.
    for y in area.top()..area.bottom() {
        let overlapping = area.x.checked_sub(1).and_then(|x| canvas.buffer.cell_mut((x, y)));
        overlapping.filter(|cell| Span::raw(cell.symbol()).width() > 1).map(|cell| cell.set_char(' '));
    }
    Clear.render(area, canvas.buffer);
    canvas.fill(area, canvas.theme.style("text"));
    canvas::border(canvas, area, true);
    canvas::title(canvas, area, title, true);
    canvas.geometry.overlay = area;
    area.inner(Margin::new(2, 1))
}

fn help(canvas: &mut Canvas, body: Rect, scroll: usize) {
    let mut page = DetailPage::new(inner_width(body), canvas.theme);
    keys(&mut page, canvas.app);
    page.heading("Filter");
    page.fields(filter::HELP.map(|(syntax, meaning)| (syntax.into(), meaning.into())));
    let inner = frame(canvas, body, "Keys in this view", page.lines.len());
    let last = page.lines.len().saturating_sub(inner.height.into());
    let scroll = scroll.min(last);
    canvas.lines(inner, &page.lines[scroll..]);
    canvas::scrollbar(
        canvas,
        inner.right() + 1,
        inner,
        scroll..scroll + usize::from(inner.height),
        page.lines.len(),
    );
    canvas.geometry.overlay_last = last;
}

fn keys(page: &mut DetailPage, app: &App) {
    for group in Action::all().chunk_by(|a, b| a.group() == b.group()) {
        let bound = |action: &Action| {
            let keys = app.setup.keymap.keys(app.nav.view.scopes(), *action);
            (!keys.is_empty()).then(|| (format!("{:16}", keys.join(", ")), action.description().into()))
        };
        let rows: Vec<_> = group.iter().filter_map(bound).collect();
        if !rows.is_empty() {
            page.heading(group[0].group());
            page.fields(rows);
        }
    }
}

fn menu(canvas: &mut Canvas, body: Rect, menu: &Menu) {
    let theme = canvas.theme;
    let key_width = menu.shown().map(|entry| entry.key.chars().count()).max().unwrap_or(0).min(16) + 2;
    let options = WrapOptions::prose(inner_width(body), key_width as u16 + 2)
        .at_most(if menu.search.is_some() { 2 } else { 12 });
    let lines_of = |(index, entry): (usize, &Entry)| -> Vec<(usize, Line)> {
        let (key_style, style) = if entry.disabled { ("muted", "muted") } else { ("key", "text") };
        let aside = if entry.disabled { format!(" ({})", entry.aside) } else { format!("  {}", entry.aside) };
        let pointer = if index == menu.cursor { "> " } else { "  " };
        let spans = [
            pointer.into(),
            theme.span(key_style, format!("{:key_width$}", entry.key)),
            theme.span(style, &entry.label),
            theme.span("muted", aside),
        ];
        wrap::wrap(spans, options).into_iter().map(|line| (index, line)).collect()
    };
    let lines: Vec<_> = menu.shown().enumerate().flat_map(lines_of).collect();
    // A searchable menu keeps its size, so that it does not jump while it is typed in.
    let height =
        if menu.search.is_some() { menu.capacity().saturating_mul(2).min(24) + 1 } else { lines.len() };
    let mut subject = DetailPage::new(inner_width(body), theme);
    subject.outline(&menu.subject);
    subject.blank();
    let inner = frame(canvas, body, &menu.title, subject.lines.len() + height);
    let (top, inner) =
        split_top(inner, usize::from(inner.height).saturating_sub(height).min(subject.lines.len()) as u16);
    canvas.lines(top, &subject.lines);
    let (search_area, area) = split_top(inner, menu.search.is_some().into());
    if let Some(search) = menu.search.as_ref().filter(|_| !search_area.is_empty()) {
        footer::input_line(
            canvas,
            search_area,
            ": ",
            search,
            if lines.is_empty() { "nothing matches" } else { "" },
        );
    }
    let end_of_cursor = lines.iter().rposition(|(index, _)| *index == menu.cursor).map_or(0, |at| at + 1);
    let scroll = end_of_cursor.saturating_sub(area.height.into());
    for ((index, line), row) in lines[scroll..].iter().zip(area.rows()) {
        canvas.lines(row, [line]);
        canvas.clickable(row, ClickTarget::MenuEntry(*index));
        if *index == menu.cursor {
            canvas::highlight(canvas, row, true);
        }
    }
    canvas::scrollbar(canvas, area.right() + 1, area, scroll..scroll + usize::from(area.height), lines.len());
}

fn prompt(canvas: &mut Canvas, body: Rect, prompt: &Prompt) {
    let (title, context) = match &prompt.question {
        Question::Filter { .. } => return,
        Question::Note { subject, .. } => ("Note", subject.clone()),
        Question::Assignee { subject, .. } => ("Assign to, or with no name to nobody", subject.clone()),
        Question::Answer { blocker, .. } => ("Answer", blocker.to_string()),
        Question::ExportTo(Exportable::IssueFolders, _) => ("Export", "Into this new directory.".into()),
        Question::ExportTo(..) => ("Export", "To this new file, or with no path to the clipboard.".into()),
        Question::Command => ("Command", "It starts in /src, inside the sandbox.".into()),
        Question::Keep => {
            ("Keep", "Files to bring out of /scratch and into the receipt, separated by spaces.".into())
        }
        Question::Services => (
            "Services",
            "To start before the command, separated by spaces: postgres, redis, or a service of sandbox.toml.".into(),
        ),
        Question::Cap(purpose) if purpose.is_in_tokens() => ("Cap", "The most tokens that the agent may use in all.".into()),
        Question::Cap(_) => ("Cap", "The most US dollars that the agent may spend in all, at list prices.".into()),
        Question::ImportFrom => ("Import", "The file of decisions to merge.".into()),
    };
    let width = inner_width(body);
    let mut lines =
        wrap::wrap([canvas.theme.span("muted", context)], WrapOptions::prose(width, 0).at_most(6));
    let typed = |text: &str| {
        wrap::wrap([text::one_line(text).into_owned().into()], WrapOptions::code(width.saturating_sub(1), 0))
    };
    let before = typed(&prompt.input.before_cursor);
    let (cursor_line, cursor_column) = (lines.len() + before.len() - 1, before.last().map_or(0, Line::width));
    lines.extend(typed(&prompt.input.text()));
    let inner = frame(canvas, body, title, lines.len());
    let scroll = (cursor_line + 1).saturating_sub(inner.height.into()).min(cursor_line);
    canvas.lines(inner, lines.iter().skip(scroll));
    canvas.cursor =
        Some(Position::new(inner.x + cursor_column as u16, inner.y + (cursor_line - scroll) as u16));
}
