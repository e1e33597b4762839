//! A live run's coverage and cost over time, and the estimate of its end.

use std::time::{Duration, SystemTime};

use super::{LABEL_WIDTH, field, label};
use crate::agent::usage::spend::dollars;
use crate::audit::run::agents::Role;
use crate::audit::run::ledger::UnitStatus;
use crate::base::text::{self, count};
use crate::deck::app::App;
use crate::deck::app::progress::{Progress, Remaining};
use crate::deck::widgets::detail_page::DetailPage;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// For the present value, beside a chart.
const VALUE_WIDTH: u16 = 14;
/// Over less time, a chart would be one level.
const MIN_SPAN: Duration = Duration::from_secs(5);

pub fn draw(page: &mut DetailPage, app: &App) {
    let (run, account) = (&*app.open.run, app.open.account());
    let Some(progress) = Progress::of(run, account, &app.open.sightings, app.now) else { return };
    let span = app.now.duration_since(progress.start).unwrap_or_default();
    let width = page.width.saturating_sub(LABEL_WIDTH + VALUE_WIDTH).min(90);
    if span >= MIN_SPAN && width >= 20 {
        if let Some(ledger) = run.ledger() {
            let [reviewed, all] =
                [UnitStatus::is_reviewed, UnitStatus::is_in_scope].map(|it| ledger.count(it));
            let shares = progress.coverage(width.into()).into_iter().map(|it| Some(it? / all.max(1) as f64));
            chart(
                page,
                ("Reviewed", "unit.covered"),
                &Vec::from_iter(shares),
                format!("{reviewed} of {all}"),
            );
        }
        if let Some((shares, total)) = progress.cost(width.into()).zip(account.map(|it| it.total)) {
            let value = total
                .dollars()
                .map_or_else(|| format!("{} tokens", total.tokens_label()), |_| total.cost_label());
            chart(page, ("Spent", "unit.in_progress"), &shares, value);
        }
        let from = format!("{} ago", text::age(span));
        let axis = format!("{from}{:>1$}", "now", usize::from(width).saturating_sub(from.len()));
        field(page, "", [page.theme.span("muted", axis)]);
    }
    progress.remaining().into_iter().for_each(|remaining| end(page, app, &remaining));
}

/// `shares` are from 0 to 1, one for each column.
fn chart(page: &mut DetailPage, (name, style): (&str, &str), shares: &[Option<f64>], value: String) {
    let rows = if page.height > 30 { 4 } else { 1 };
    for row in (0..rows).rev() {
        // Whatever is known shows at least as a line, so that zero differs from unknown.
        let eighths = |share: f64| ((share * (8 * rows) as f64).round() as usize).max(1);
        let cell = |share: &Option<f64>| EIGHTHS[share.map_or(0, eighths).saturating_sub(8 * row).min(8)];
        let mut line = label(page, if row == rows - 1 { name } else { "" });
        line.push(page.theme.span(style, String::from_iter(shares.iter().map(cell))));
        line.extend((row == rows - 1).then(|| format!(" {value}").into()));
        page.lines.push(line.into());
    }
}

fn end(page: &mut DetailPage, app: &App, remaining: &Remaining) {
    let (work, left) = match remaining.role {
        Role::Hunter => ("hunting", count(remaining.count, "open unit")),
        _ => ("validation", count(remaining.count, "candidate")),
    };
    let clock =
        |time: SystemTime| Some(app.setup.time_zone.to_datetime(time.try_into().ok()?).strftime("%H:%M"));
    let when = remaining.time.and_then(|time| Some((text::age(time), clock(app.now.checked_add(time)?)?)));
    let is_halted = app.stalled_for().is_some() || app.open.limit().is_some();
    let Some((time, at)) = when.filter(|_| !is_halted) else {
        let why = if is_halted { "the run is not moving" } else { "it is too early to tell the pace" };
        return field(page, "End", [page.theme.span("muted", format!("unknown: {why}; {left} left"))]);
    };
    let cost = app.open.account().and_then(|account| {
        let (spent, more) = (account.total.dollars()?, account.estimate.as_ref()?.dollars.as_ref()?);
        Some(format!(", at {} to {} in all", dollars(spent + more.start()), dollars(spent + more.end())))
    });
    let estimate = format!("{work} in about {time} ({at}){}", cost.unwrap_or_default());
    let basis = format!(" ({left} at the pace so far; later work is extra)");
    field(page, "End", [estimate.into(), page.theme.span("muted", basis)]);
}
