//! The top of the Overview: what is real, what to do next, and what changed since the last run.

use strum::IntoEnumIterator;

use super::{LABEL_WIDTH, field, label};
use crate::base::text;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::next_steps::STEP_ACTIONS;
use crate::deck::app::views::View;
use crate::deck::app::views::common::record_key;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::{badges, wrap};
use crate::review::standing::{Assessment, Standing, Tally};

/// The lines that the rest of the Overview needs before more real findings are listed than the least.
const OTHER_LINES: usize = 24;
const LEAST_LISTED: usize = 3;
const MOST_LISTED: usize = 16;

pub fn real(page: &mut DetailPage, app: &App, findings: &[Assessment]) {
    let theme = page.theme;
    let Some(tally) = Tally::of(findings) else {
        return field(page, "Real", [theme.span("warning", "unknown, since the decisions are")]);
    };
    let real = tally.count(Standing::Real);
    if real == 0 && app.open.run.findings().is_none() {
        return;
    }
    let total = match real {
        0 => theme.span("muted", "none so far"),
        _ => badges::standing(theme, Some(Standing::Real), text::count(real, "finding")),
    };
    let levels = tally.real_levels().into_iter();
    let levels = levels.map(|(level, count)| badges::severity(theme, level, format!("{count} {level}")));
    let remarks = tally.real_remarks().map(|remarks| theme.span("muted", format!("({remarks})")));
    page.items(LABEL_WIDTH, label(page, "Real"), [total].into_iter().chain(levels).chain(remarks));

    let listed =
        usize::from(page.height).saturating_sub(OTHER_LINES).clamp(LEAST_LISTED, MOST_LISTED).min(real);
    let levels: Vec<_> = findings[..listed].iter().map(|it| badges::level(theme, it.level())).collect();
    let width = levels.iter().map(|level| level.width() as u16).max().unwrap_or(0);
    for (finding, level) in findings.iter().zip(levels) {
        let mut line = label(page, "");
        line.extend(wrap::column(level, width));
        line.extend(finding.assignee().map(|name| badges::assignee(theme, name)));
        line.push(text::one_line(&text::shorten(finding.record.title.raw(), 300)).into_owned().into());
        page.lines.push(wrap::clip(line, page.width));
        page.link_from(page.lines.len() - 1, record_key(finding.record));
    }
    let more = (real > listed).then(|| {
        theme.span(
            "muted",
            format!("{} more real ({})", real - listed, app.how_to_run(Action::Show(View::Findings))),
        )
    });
    let others = Standing::iter().filter(|it| *it != Standing::Real && tally.count(*it) > 0);
    let others = others.map(|it| badges::standing(theme, Some(it), format!("{} {it}", tally.count(it))));
    let rest: Vec<_> = more.into_iter().chain(others).collect();
    if !rest.is_empty() {
        page.items(LABEL_WIDTH, label(page, "Besides"), rest);
    }
}

pub fn next(page: &mut DetailPage, app: &App, findings: &[Assessment]) {
    for ((step, action), name) in app.next_steps(findings).iter().zip(STEP_ACTIONS).zip(["Next", "", ""]) {
        field(page, name, [page.theme.span("key", app.how_to_run(action)), format!("  {step}").into()]);
    }
}

pub fn since_last_run(page: &mut DetailPage, app: &App) {
    let Some(since) = &app.open.earlier.since else { return };
    if app.open.run.findings().is_some() {
        let same = if since.same_commit == Some(true) { ", the same commit" } else { "" };
        let run = page.theme.span("muted", format!(" ({}{same})", text::shorten(&since.run.to_string(), 30)));
        field(page, "Since last", [since.to_string().into(), run]);
    }
}
