//! The run, its phase and the tabs: what is always in view.

use ratatui::layout::Rect;
use ratatui::text::Span;
use strum::IntoEnumIterator;

use super::{Canvas, split_left, split_top, wrap};
use crate::app::action::Action;
use crate::app::mouse::Spot;
use crate::app::view::TABS;
use crate::run::metadata::RunState;
use crate::run::phase::{Inference, Phase};
use crate::text;

/// In a shorter terminal the phase moves into the first line.
const PHASE_LINE_FROM: u16 = 18;

/// Returns the area that is left.
pub fn draw(canvas: &mut Canvas, area: Rect) -> Rect {
    let has_phase_line = area.height >= PHASE_LINE_FROM;
    let inference = canvas.app.run.phase();
    let (first, rest) = split_top(area, 1);
    let (second, rest) = split_top(rest, has_phase_line.into());
    let (third, rest) = split_top(rest, (area.height >= 8).into());
    identity(canvas, first, (!has_phase_line).then_some(&inference));
    phases(canvas, second, &inference);
    tabs(canvas, third);
    rest
}

fn phase_name(phase: Phase, inference: &Inference) -> String {
    match (phase, inference.wave) {
        (Phase::Reconnaissance, _) => "recon".into(),
        (Phase::Hunting, Some(wave)) => format!("hunting, wave {wave}"),
        (Phase::Reporting, _) => "report".into(),
        _ => phase.to_string(),
    }
}

fn identity(canvas: &mut Canvas, area: Rect, phase: Option<&Inference>) {
    let (app, theme) = (canvas.app, canvas.theme);
    let (run, metadata) = (&app.run, app.run.metadata());
    let state_style = match run.state() {
        Some(RunState::InProgress) => "phase.current",
        Some(RunState::Complete) => "good",
        _ => "warning",
    };
    let mut left = vec![
        theme.span("title", format!(" {}", text::shorten(&run.name(), 40))),
        theme.span(state_style, format!("  {}", run.state_label())),
    ];
    left.extend(phase.map(|inference| {
        theme.span("phase.current", format!("  {}", phase_name(inference.phase, inference)))
    }));

    let problems = run.problems().count();
    let mut right = Vec::new();
    if run.contents.lost.is_some() {
        right.push(theme.span("error", "run is gone  "));
    } else if !run.stale_files().is_empty() {
        right.push(theme.span("warning", "stale  "));
    } else if problems > 0 {
        right.push(theme.span("warning", format!("{}  ", text::count(problems, "problem"))));
    }
    if app.offered_run.is_some() {
        right.push(theme.span("key", format!("new run: {}  ", app.way_to(Action::SwitchRun))));
    }
    let live = app.panes.iter().filter(|pane| pane.is_live()).count();
    right.extend(
        (live > 0).then(|| theme.span("unit.in_progress", format!("{}  ", text::count(live, "pane")))),
    );
    if area.width >= 100 {
        right.extend([theme.span("muted", "sandbox: "), super::sandbox::standing(app, theme), "  ".into()]);
    }
    right.push(match (run.quiet_for(app.now).map(text::age), app.stalled_for()) {
        (Some(age), Some(_)) => theme.span("warning", format!("stalled? quiet for {age} ")),
        (Some(age), None) if area.width >= 70 => theme.span("muted", format!("last change {age} ago ")),
        (Some(age), None) => theme.span("muted", format!("{age} ago ")),
        (None, _) => theme.span("muted", "no files yet "),
    });

    let room = area.width.saturating_sub(wrap::width(&right)).max(area.width / 2);
    let dirty =
        if metadata.is_some_and(|metadata| metadata.source.dirty == Some(true)) { " dirty" } else { "" };
    let profile = metadata.and_then(|metadata| metadata.profile.as_ref()).map(ToString::to_string);
    for extra in profile.into_iter().chain(run.commit().map(|commit| format!("{}{dirty}", commit.short()))) {
        let extra = theme.span("muted", format!("  {extra}"));
        if usize::from(wrap::width(&left)) + extra.width() < usize::from(room) {
            left.push(extra);
        }
    }
    let (left_area, right_area) = split_left(area, room);
    canvas.line(Rect { width: left_area.width.saturating_sub(1), ..left_area }, left);
    canvas.line(right_area, right);
    canvas.spot(
        right_area,
        Spot::Action(if app.offered_run.is_some() { Action::SwitchRun } else { Action::Overview }),
    );
}

fn phases(canvas: &mut Canvas, area: Rect, inference: &Inference) {
    let (theme, state) = (canvas.theme, canvas.app.run.state());
    let step = |phase: Phase| {
        let (style, glyph) = match (phase.cmp(&inference.phase), state) {
            (std::cmp::Ordering::Greater, _) => ("phase.ahead", '○'),
            (std::cmp::Ordering::Equal, Some(RunState::Incomplete)) => ("warning", '✗'),
            (std::cmp::Ordering::Equal, _) if !canvas.app.run.has_reported() => ("phase.current", '●'),
            _ => ("phase.done", '✓'),
        };
        theme.span(style, format!("{glyph} {}", phase_name(phase, inference)))
    };
    let joined = |joint: &str| -> Vec<Span> {
        let joint = |phase| theme.span("muted", if phase == Phase::Reconnaissance { " " } else { joint });
        Phase::iter().flat_map(|phase| [joint(phase), step(phase)]).collect()
    };
    let fitting =
        [" ── ", " ─ ", "  ", " "].into_iter().map(joined).find(|spans| wrap::width(spans) <= area.width);
    let alone = || {
        vec![
            " ".into(),
            step(inference.phase),
            theme.span("muted", format!(", phase {} of 6", inference.phase as u8)),
        ]
    };
    canvas.line(area, fitting.unwrap_or_else(alone));
}

fn tabs(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let labels = |margin: &str, letters: usize| {
        TABS.map(|(action, name)| {
            let is_active = app.tab() == Some(action);
            let name = if is_active { name } else { &name[..letters.min(name.len())] };
            let label = format!("{} {name}", app.key_for(action).unwrap_or_default());
            match is_active {
                true => theme.span("tab.active", format!(" {} ", label.trim())),
                false => theme.span("tab", format!("{margin}{}{margin}", label.trim())),
            }
        })
    };
    let fits = |(labels, gap): &([Span; TABS.len()], u16)| {
        wrap::width(labels) + gap * (TABS.len() as u16 - 2) <= area.width
    };
    let styles = [(" ", usize::MAX, 0), ("", usize::MAX, 1), ("", 4, 1), ("", 0, 1)];
    let fitting = styles.into_iter().map(|(margin, letters, gap)| (labels(margin, letters), gap)).find(fits);
    let (labels, gap) = fitting.unwrap_or_else(|| (labels("", 0), 0));
    let (mut rest, mut follows_active) = (area, false);
    for (label, (action, _)) in labels.into_iter().zip(TABS) {
        // The active tab brings its own margins.
        let is_active = app.tab() == Some(action);
        let gap = if std::mem::replace(&mut follows_active, is_active) || is_active { 0 } else { gap };
        let taken = canvas.line(split_left(rest, gap).1, [label]);
        canvas.spot(taken, Spot::Action(action));
        rest = split_left(rest, taken.width + gap).1;
    }
}
