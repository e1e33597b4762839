//! The bottom line: hints from the live keymap, or a notice, or the filter being typed.

use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use crate::base::text;
use crate::deck::app::NoticeKind;
use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::input::Input;
use crate::deck::app::mouse::ClickTarget;
use crate::deck::app::overlay::{Choice, Overlay, Prompt, Question};
use crate::deck::config::key;
use crate::deck::widgets::wrap::WrapOptions;
use crate::deck::widgets::{split_left, split_top, wrap};

const MAX_NOTICE_LINES: usize = 4;

/// Returns the area that is left.
pub fn draw(canvas: &mut Canvas, area: Rect) -> Rect {
    let (app, theme) = (canvas.app, canvas.theme);
    if let Some(notice) = &app.notice {
        let (style, sign, lines) = match notice.kind {
            NoticeKind::Done => ("good", '✓', 1),
            NoticeKind::Refused => ("warning", '!', MAX_NOTICE_LINES),
            NoticeKind::Failed => ("error", '✗', MAX_NOTICE_LINES),
        };
        let lines = wrap::wrap(
            [theme.span(style, format!(" {sign} {}", notice.text))],
            // A pane would be resized by a notice that grows.
            WrapOptions::prose(area.width, 3).at_most(if app.selected_pane().is_some() { 1 } else { lines }),
        );
        let (rest, own) = split_top(area, area.height.saturating_sub(lines.len() as u16));
        canvas.lines(own, &lines);
        return rest;
    }
    let (rest, own) = split_top(area, area.height.saturating_sub(1));
    match &app.overlay {
        Some(Overlay::Prompt(Prompt { input, question: Question::Filter { .. } })) => {
            let example = if input.text().is_empty() { app.view().filter_example } else { "" };
            let aside = app.list().filter.doubt.as_deref().unwrap_or(example);
            input_line(canvas, own, " /", input, aside);
        }
        Some(Overlay::Prompt(_)) => {
            fixed(canvas, own, &[("enter", "confirm"), ("esc", "cancel"), ("ctrl-u", "clear")])
        }
        Some(Overlay::Menu(menu)) if matches!(menu.choice(), Some(Choice::Blocker { .. })) => {
            fixed(
                canvas,
                own,
                &[
                    ("1-9 or enter", "tick"),
                    ("a", "answer"),
                    ("c", "kind"),
                    ("j k", "move"),
                    ("esc", "close"),
                ],
            );
        }
        Some(Overlay::Menu(_)) => {
            fixed(canvas, own, &[("enter", "choose"), ("down up", "move"), ("esc", "close")])
        }
        Some(Overlay::PocOrder(_)) => fixed(canvas, own, &super::poc_order::KEYS),
        Some(Overlay::Help { .. }) => {
            bound(canvas, own, &[Action::Down, Action::Up, Action::PageDown, Action::Back])
        }
        None if app.launcher.is_some() => fixed(canvas, own, &crate::deck::app::launcher::KEYS),
        None if app.keyboard.pending_keys.is_empty() => match super::pane::hints(canvas) {
            Some((question, hints)) => {
                let asked = canvas
                    .line(own, (!question.is_empty()).then(|| theme.span("warning", format!(" {question}"))));
                let hints: Vec<_> = hints.iter().map(|(keys, label)| (keys.as_str(), *label)).collect();
                fixed(canvas, split_left(own, asked.width).1, &hints);
            }
            None => bound(canvas, own, app.view().hints),
        },
        None => {
            let next = app.setup.keymap.continuations(app.nav.view.scopes(), &app.keyboard.pending_keys);
            let next = next.iter().flat_map(|(keys, action)| hint(canvas, keys, action.hint()));
            let so_far = theme.span("title", format!(" {} then", key::spell(&app.keyboard.pending_keys)));
            canvas.line(own, [so_far].into_iter().chain(next).collect::<Vec<_>>());
        }
    }
    rest
}

fn hint(canvas: &Canvas, keys: &str, label: &str) -> [Span<'static>; 2] {
    [canvas.theme.span("key", format!(" {keys}")), format!(" {label} ").into()]
}

fn fixed(canvas: &mut Canvas, area: Rect, hints: &[(&str, &str)]) {
    let mut spans = Vec::new();
    for next in hints.iter().map(|(keys, label)| hint(canvas, keys, label)) {
        if wrap::width(&spans) + wrap::width(&next) > area.width + 1 {
            break;
        }
        spans.extend(next);
    }
    canvas.line(area, spans);
}

/// As many as fit, and always the palette and help. One that cannot run is muted, and says why when pressed.
fn bound(canvas: &mut Canvas, area: Rect, actions: &[Action]) {
    let (app, theme) = (canvas.app, canvas.theme);
    let spans = |action: &Action| {
        let keys = app.key_for(*action)?;
        Some((
            *action,
            match app.why_disabled(*action) {
                None => hint(canvas, &keys, action.hint()).to_vec(),
                Some(_) => vec![theme.span("muted", format!(" {keys} ({}) ", action.hint()))],
            },
        ))
    };
    let always: Vec<_> = [Action::Palette, Action::Help].iter().filter_map(spans).collect();
    let mut room = area.width.checked_sub(always.iter().map(|(_, spans)| wrap::width(spans)).sum());
    let fitting = actions.iter().filter(|action| **action != Action::Palette).filter_map(spans).take_while(
        |(_, spans)| {
            room = room.and_then(|room| room.checked_sub(wrap::width(spans)));
            room.is_some()
        },
    );
    let mut rest = area;
    for (action, spans) in fitting.chain(always).collect::<Vec<_>>() {
        let taken = canvas.line(rest, spans);
        canvas.clickable(taken, ClickTarget::Action(action));
        rest = split_left(rest, taken.width).1;
    }
}

/// One line being typed, scrolled so that the cursor shows.
pub fn input_line(canvas: &mut Canvas, area: Rect, sign: &str, input: &Input, aside: &str) {
    let sign = canvas.line(area, [canvas.theme.span("key", sign)]);
    let area = split_left(area, sign.width).1;
    let before = text::one_line(&input.before_cursor);
    let mut room = usize::from(area.width).saturating_sub(2);
    let fits = |(_, character): &(usize, char)| {
        let left = room.checked_sub(unicode_width::UnicodeWidthChar::width(*character).unwrap_or(0));
        left.inspect(|left| room = *left).is_some()
    };
    let start = before.char_indices().rev().take_while(fits).last().map_or(before.len(), |(start, _)| start);
    let before = Span::raw(before[start..].to_owned());
    canvas.cursor = Some(Position::new(area.x + before.width() as u16, area.y));
    let after = text::one_line(&input.after_cursor).into_owned();
    canvas.line(area, [before, after.into(), canvas.theme.span("muted", format!("  {aside}"))]);
}
