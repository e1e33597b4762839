//! The run, its phase and the tabs: what is always in view.

use ratatui::layout::Rect;
use ratatui::text::Span;
use strum::IntoEnumIterator;

use crate::agent::contained::{State, TaskKind};
use crate::agent::usage;
use crate::audit::run::metadata::RunState;
use crate::audit::run::phase::{Inference, Phase};
use crate::audit::validate::Level;
use crate::base::text;
use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::mouse::ClickTarget;
use crate::deck::app::views::{View, sandbox};
use crate::deck::widgets::{badges, split_left, split_top, wrap};

/// In a shorter terminal the phase moves into the first line.
const PHASE_LINE_FROM: u16 = 18;

/// Returns the area that is left.
pub fn draw(canvas: &mut Canvas, area: Rect) -> Rect {
    let (second, rest) = split_top(split_top(area, 1).1, (area.height >= PHASE_LINE_FROM).into());
    let (third, rest) = split_top(rest, (area.height >= 8).into());
    first_line(canvas, area);
    phases(canvas, second, &canvas.app.phase());
    tabs(canvas, third);
    rest
}

pub fn first_line(canvas: &mut Canvas, screen: Rect) {
    let phase = (screen.height < PHASE_LINE_FROM).then(|| canvas.app.phase());
    identity(canvas, split_top(screen, 1).0, phase.as_ref());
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
    let (run, metadata) = (&app.open.run, app.open.run.metadata());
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

    // Uses the longest wording that leaves room for the run's name and state.
    let fits = |notes: &Vec<Note>| wrap::width(&left) as usize + width(notes) < usize::from(area.width);
    let right =
        [Length::Long, Length::Short].into_iter().map(|length| notes(canvas, length, area.width)).find(fits);
    let right = right.unwrap_or_else(|| notes(canvas, Length::Glyphs, area.width));

    let room = area.width.saturating_sub(width(&right) as u16).max(area.width / 3);
    let dirty =
        if metadata.is_some_and(|metadata| metadata.source.dirty == Some(true)) { " dirty" } else { "" };
    let profile = metadata.and_then(|metadata| metadata.profile.as_ref()).map(ToString::to_string);
    for extra in profile.into_iter().chain(run.commit().map(|commit| format!("{}{dirty}", commit.short()))) {
        let extra = theme.span("muted", format!("  {extra}"));
        if usize::from(wrap::width(&left)) + extra.width() + 1 < usize::from(room) {
            left.push(extra);
        }
    }
    let (left_area, mut right_area) = split_left(area, room);
    canvas.line(Rect { width: left_area.width.saturating_sub(1), ..left_area }, left);
    for (note, action) in right {
        let taken = canvas.line(right_area, [note]);
        canvas.clickable(taken, ClickTarget::Action(action));
        right_area = split_left(right_area, taken.width + 2).1;
    }
}

/// A few words at the right of the header, and what a click on them does.
type Note = (Span<'static>, Action);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Length {
    Long,
    Short,
    Glyphs,
}

fn width(notes: &[Note]) -> usize {
    notes.iter().map(|(note, _)| note.width() + 2).sum::<usize>().saturating_sub(1)
}

fn notes(canvas: &Canvas, length: Length, width: u16) -> Vec<Note> {
    let (app, theme, run) = (canvas.app, canvas.theme, &canvas.app.open.run);
    let mut notes = Vec::new();
    notes.extend(app.open.agent.as_ref().map(|status| {
        let words = match (status.task, status.state) {
            (TaskKind::Audit, State::Running | State::Complete) => status.spending(),
            (TaskKind::Audit, state) => format!("{state}: {}", status.spending()),
            (TaskKind::Settle, State::Running) => format!("settling: {}", status.spending()),
            (TaskKind::Settle, state) => format!("settle {state}: {}", status.spending()),
        };
        (badges::agent_state(theme, status.state, words), Action::ShowAgent)
    }));
    notes.extend(app.open.limit().map(|hit| {
        let words = match (hit.resets.map(|resets| (resets > app.now, app.clock().time(resets))), length) {
            (Some((false, time)), _) => format!("limit reset at {time}"),
            (Some((true, time)), Length::Glyphs) => format!("limit until {time}"),
            _ => usage::outline::limit(hit, &app.clock()),
        };
        (theme.span("error", words), Action::Show(View::Overview))
    }));
    let has_errors = app.open.checks.as_ref().is_some_and(|checks| checks.tally(Level::Error).is_some());
    let damage = match run.problems().count() {
        _ if run.contents.lost.is_some() => Some(theme.span("error", "run is gone")),
        _ if !run.stale_files().is_empty() => Some(theme.span("warning", "stale")),
        // If the check found errors, they include these problems.
        problems @ 1.. if !has_errors => Some(theme.span("warning", text::count(problems, "problem"))),
        _ => None,
    };
    notes.extend(damage.map(|note| (note, Action::Show(View::Overview))));
    notes.extend([Level::Error, Level::Warning].into_iter().filter_map(|level| {
        let checks = app.open.checks.as_ref()?;
        let words = checks.tally(level)?;
        let glyphs = format!("{}{}", badges::check_glyph(level), checks.report.at(level).count());
        Some((
            badges::check(theme, level, if length == Length::Glyphs { glyphs } else { words }),
            Action::Show(View::Checks),
        ))
    }));
    if app.setup.is_read_only {
        notes.push((theme.span("label", "read-only"), Action::Help));
    }
    if app.runs.offered_run.is_some() {
        notes.push((
            theme.span("key", format!("new run: {}", app.how_to_run(Action::SwitchRun))),
            Action::SwitchRun,
        ));
    }
    notes.extend(app.running_batch().map(|batch| {
        (theme.span("unit.in_progress", format!("PoCs: {}", batch.progress())), Action::RunPoc)
    }));
    let live = app.panes.live_count();
    notes.extend(
        (live > 0).then(|| {
            (theme.span("unit.in_progress", text::count(live, "pane")), Action::Show(View::Sandbox))
        }),
    );
    if width >= 100 && length == Length::Long {
        let standing = sandbox::status(app, theme);
        notes.push((
            Span::styled(format!("sandbox: {}", standing.content), standing.style),
            Action::Show(View::Sandbox),
        ));
    }
    let age = match (app.age(), app.stalled_for().filter(|_| app.open.limit().is_none())) {
        (_, Some(quiet)) if length == Length::Glyphs => {
            theme.span("warning", format!("stalled? {}", text::age(quiet)))
        }
        (_, Some(quiet)) => theme.span("warning", format!("stalled? quiet for {}", text::age(quiet))),
        (Some(age), None) if length == Length::Long => theme.span("muted", format!("last change {age} ago")),
        (Some(age), None) => theme.span("muted", format!("{age} ago")),
        (None, None) => theme.span("muted", "no files yet"),
    };
    notes.push((age, Action::Show(View::Overview)));
    notes
}

fn phases(canvas: &mut Canvas, area: Rect, inference: &Inference) {
    let (theme, state) = (canvas.theme, canvas.app.open.run.state());
    let step = |phase: Phase| {
        let (style, glyph) = match (phase.cmp(&inference.phase), state) {
            (std::cmp::Ordering::Greater, _) => ("phase.ahead", '○'),
            _ if canvas.app.open.run.has_reported() => ("phase.done", '✓'),
            (std::cmp::Ordering::Equal, Some(RunState::Incomplete)) => ("warning", '✗'),
            (std::cmp::Ordering::Equal, _) => ("phase.current", '●'),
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
        View::tabs()
            .map(|(tab, name)| {
                let is_active = app.nav.tab() == Some(tab);
                let name = if is_active { name } else { &name[..letters.min(name.len())] };
                let label = format!("{} {name}", app.key_for(Action::Show(tab)).unwrap_or_default());
                match is_active {
                    true => theme.span("tab.active", format!(" {} ", label.trim())),
                    false => theme.span("tab", format!("{margin}{}{margin}", label.trim())),
                }
            })
            .collect::<Vec<_>>()
    };
    let fits = |(labels, gap): &(Vec<Span>, u16)| {
        wrap::width(labels) + gap * (labels.len() as u16 - 2) <= area.width
    };
    let styles = [(" ", usize::MAX, 0), ("", usize::MAX, 1), ("", 4, 1), ("", 0, 1)];
    let fitting = styles.into_iter().map(|(margin, letters, gap)| (labels(margin, letters), gap)).find(fits);
    let (labels, gap) = fitting.unwrap_or_else(|| (labels("", 0), 0));
    let (mut rest, mut follows_active) = (area, false);
    for (label, (tab, _)) in labels.into_iter().zip(View::tabs()) {
        // The active tab brings its own margins.
        let is_active = app.nav.tab() == Some(tab);
        let gap = if std::mem::replace(&mut follows_active, is_active) || is_active { 0 } else { gap };
        let taken = canvas.line(split_left(rest, gap).1, [label]);
        canvas.clickable(taken, ClickTarget::Action(Action::Show(tab)));
        rest = split_left(rest, taken.width + gap).1;
    }
}
