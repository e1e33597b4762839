//! The number of agents launched out of the budget, and their cost, for the Overview and Agents.

use ratatui::text::Span;

use crate::agent::usage::Account;
use crate::agent::usage::spend::{compact, dollars};
use crate::agent::usage::subagent::State;
use crate::audit::run::Run;
use crate::audit::run::agents::{Role, Spending};
use crate::base::text;
use crate::base::text::{UntrustedText, count};
use crate::deck::app::App;
use crate::deck::app::views::{View, overview};
use crate::deck::config::theme::Theme;
use crate::deck::widgets::badges;
use crate::deck::widgets::detail_page::DetailPage;

const BAR: u64 = 20;

pub fn summary(page: &mut DetailPage, app: &App) {
    match (app.open.account(), &app.open.usage) {
        (Some(account), _) => by_transcripts(page, app, account),
        (None, usage) => {
            by_files(page, &app.open.run);
            let places = usage.iter().flat_map(|usage| &usage.searched).map(|it| text::path(&it.folder));
            let missing = match usage {
                None => "reading the transcripts…".into(),
                Some(_) if app.nav.view == View::Overview => {
                    "unknown: no transcript writes to this run".into()
                }
                Some(_) => format!(
                    "tokens, time and cost are unknown: no transcript writes to this run (looked in {})",
                    places.collect::<Vec<_>>().join(", ")
                ),
            };
            overview::field(page, "Usage", [page.theme.span("muted", missing)]);
        }
    }
}

fn bar(theme: &Theme, spent: Option<u64>, budget: Option<u32>) -> Vec<Span<'static>> {
    let (Some(spent), Some(budget @ 1..)) = (spent, budget.map(u64::from)) else { return Vec::new() };
    let cells = (spent * BAR).div_ceil(budget).min(BAR);
    vec![
        theme.span(if spent >= budget { "warning" } else { "unit.in_progress" }, "█".repeat(cells as usize)),
        theme.span("muted", "░".repeat((BAR - cells) as usize)),
        "  ".into(),
    ]
}

fn by_files(page: &mut DetailPage, run: &Run) {
    let (theme, spending) = (page.theme, run.spending());
    let mut spans = bar(theme, spending.spent.map(u64::from), spending.budget);
    spans.push(spending.summary().into());
    let working = run.agents().iter().filter(|agent| agent.is_working).count();
    spans.extend((working > 0).then(|| theme.span("unit.in_progress", format!("  ● {working} working"))));
    overview::field(page, "Agents", spans);
    if let Some(validation) = spending.validation_reserved() {
        let verifiers = run
            .agents()
            .iter()
            .filter(|agent| matches!(agent.role, Role::Verifier | Role::FinalVerifier))
            .count();
        let critics = count(spending.critics_reserved as usize, "critic");
        let reserves = format!(
            "{} recon, {critics}, about {validation} for validation ({verifiers} seen)",
            Spending::RECON_RESERVED
        );
        overview::field(page, "Reserves", [theme.span("muted", reserves)]);
    }
}

fn by_transcripts(page: &mut DetailPage, app: &App, account: &Account) {
    let (theme, invocations, total) = (page.theme, &account.invocations, &account.total);
    // Some of the run's conversations may be deleted, or on another machine.
    let named = app.open.run.spending().spent.map(u64::from).filter(|named| *named > invocations.made as u64);
    let mut spans = bar(theme, named.or(Some(invocations.made as u64)), invocations.budget);
    let of_budget = invocations.budget.map(|budget| format!(" of {budget}")).unwrap_or_default();
    spans.push(format!("{}{of_budget} launched", invocations.made).into());
    spans.extend(named.map(|named| theme.span("muted", format!(" (the run's files count {named})"))));
    for state in [State::Running, State::Stuck, State::Failed] {
        let agents = app.open.subagents().iter().filter(|agent| app.state_of(agent) == state).count();
        spans.extend((agents > 0).then(|| {
            badges::subagent(theme, state, format!("  {} {agents} {state}", badges::subagent_glyph(state)))
        }));
    }
    overview::field(page, "Agents", spans);
    let reserves =
        invocations.reserves.iter().map(|it| format!("{} {} of {}", it.purpose, it.used, it.reserved));
    if invocations.budget.is_some() {
        overview::field(page, "Reserves", [theme.span("muted", reserves.collect::<Vec<_>>().join(", "))]);
    }
    let burn = account.burn_of(&app.open.run, app.now).map(|burn| match burn.dollars_per_hour {
        Some(hourly) => format!(", now {} an hour", dollars(hourly)),
        None => format!(", now {} a minute", compact(burn.tokens_per_minute)),
    });
    let cost = total.dollars().map_or("no price".into(), |_| format!("about {}", total.cost_label()));
    overview::field(
        page,
        "Usage",
        [
            theme.span("title", cost),
            format!(", {} tokens{}", total.tokens_label(), burn.unwrap_or_default()).into(),
        ],
    );
}

/// An agent's cost is split evenly over its units, so this is a rough figure and says so.
pub fn on_units(page: &mut DetailPage, app: &App, units: &[&UntrustedText], what: &str) {
    let is_of_the_open_run = app.view().other_runs.is_none();
    if let Some(spend) = app.open.spend_on(units).filter(|_| is_of_the_open_run) {
        page.heading("Cost");
        page.text(format!(
            "{}, {} tokens: the agents' even share for {what}",
            spend.cost_label(),
            spend.tokens_label()
        ));
    }
}
