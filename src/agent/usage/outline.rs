//! A run's usage in words, for the command and the deck alike.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use strum::IntoEnumIterator;

use super::account::{Account, Estimate, Invocations, LimitHit, ShellCall, ShellCounts};
use super::spend::{Spend, compact, dollars};
use super::subagent::{State, Subagent};
use super::{Searched, Usage, model_name};
use crate::audit::run::Run;
use crate::base::outline::Outline;
use crate::base::text::{self, UntrustedText, count};

const UNREAD_NAMED: usize = 3;
const UNRECORDED: &str = "Some tokens are not in the transcripts, as when a reply is killed or under way, so + marks a lower bound.";

/// The current time and time zone, for showing times.
#[derive(Clone, Debug)]
pub struct Clock {
    pub now: SystemTime,
    /// How long an agent may be quiet before it counts as stuck.
    pub timeout: Duration,
    pub zone: TimeZone,
}

impl Clock {
    /// "13:40" today, else "Oct 20 13:40".
    pub fn time(&self, time: SystemTime) -> String {
        let local = |time| Some(self.zone.to_datetime(Timestamp::try_from(time).ok()?));
        match (local(time), local(self.now)) {
            (Some(time), Some(now)) if time.date() == now.date() => time.strftime("%H:%M").to_string(),
            (Some(time), _) => time.strftime("%b %-d %H:%M").to_string(),
            (None, _) => "an unknown time".into(),
        }
    }
}

/// The totals and [`warnings`], or else where transcripts were looked for.
pub fn summary(usage: &Usage, run: &Run, clock: &Clock) -> Outline {
    let mut outline = Outline::default();
    match &usage.account {
        Some(account) if account.has_transcripts() => totals(&mut outline, account, run, clock),
        Some(account) => {
            spending(&mut outline, account);
            outline.text("There is no transcript, so the subagents and shell calls are unknown.");
        }
        None => {
            outline
                .text("No transcript writes to this run, so its tokens, cost and shell calls are unknown.");
            usage.searched.iter().for_each(|searched| outline.field("Looked in", place(searched)));
        }
    }
    warnings(usage, clock).into_iter().chain(gaps(usage)).for_each(|warning| outline.warning(warning));
    outline
}

fn totals(outline: &mut Outline, account: &Account, run: &Run, clock: &Clock) {
    let phase = account.phase(run, clock.now, clock.timeout);
    outline.field("Phase", format!("{} ({})", phase.phase, phase.basis));
    outline.field("Subagents", states(account, clock));
    outline.optional("Budget", budget(&account.invocations));
    let (concurrency, refused) = (&account.concurrency, account.concurrency.refused.len());
    let refused = if refused > 0 { format!("; {refused} refused at the cap") } else { String::new() };
    outline.field(
        "At once",
        format!("{} at the peak, cap taken as {}{refused}", concurrency.peak(), concurrency.cap),
    );
    spending(outline, account);
    outline.optional(
        "Burn rate",
        account.burn_of(run, clock.now).map(|burn| {
            let hourly = burn.dollars_per_hour.map(|it| format!(", {} an hour", dollars(it)));
            format!("{} tokens a minute{}", compact(burn.tokens_per_minute), hourly.unwrap_or_default())
        }),
    );
    outline.optional("Remaining", account.estimate.as_ref().map(estimate));
    outline.field("Shell calls", shell(&account.shell));
    for hit in &account.limit_hits {
        let at = hit.at.map(|at| format!(" at {}", clock.time(at))).unwrap_or_default();
        let reset = hit.resets.map_or("reset unknown".into(), |at| format!("until {}", clock.time(at)));
        outline.field("Limit hit", format!("{}{at}, {reset}", hit.kind));
    }
    let programs: Vec<_> = account.programs.iter().map(ToString::to_string).collect();
    let until =
        account.last_activity.map(|at| format!(", last active {}", clock.time(at))).unwrap_or_default();
    let conversations = count(account.conversations, "conversation");
    outline.field("Read from", format!("{conversations} of {}{until}", programs.join(" and ")));
}

fn spending(outline: &mut Outline, account: &Account) {
    outline.field("Tokens", tokens(&account.total));
    let dated = account.prices_of.filter(|_| account.total.dollars().is_some());
    let dated = dated.map(|day| format!(", estimated at the list prices of {day}")).unwrap_or_default();
    outline.field("Cost", format!("{}{dated}", cost(&account.total)));
    let responses = count(account.total.responses as usize, "response");
    outline.optional("Metered", account.metering.map(|_| format!("{responses}, by the gateway")));
}

/// What needs the operator: a limit, calls outside the wrapper, stuck and failed agents.
pub fn warnings(usage: &Usage, clock: &Clock) -> Vec<String> {
    let Some(account) = &usage.account else { return Vec::new() };
    let mut warnings = Vec::from_iter(account.stopped_by().map(|hit| stall(hit, clock)));
    if account.shell.unwrapped > 0 {
        let calls = count(account.shell.unwrapped as usize, "shell call");
        warnings.push(format!("{calls} ran target code outside the sandbox wrapper (a heuristic)."));
    }
    let quiet = format!("wrote nothing for {} or more, and did not end", text::age(clock.timeout));
    for (state, what) in [(State::Stuck, quiet.as_str()), (State::Failed, "failed")] {
        let agents = account.count(state, clock.now, clock.timeout);
        warnings.extend((agents > 0).then(|| format!("{} {what}.", count(agents, "subagent"))));
    }
    warnings
}

/// Why the figures may be too low.
pub fn gaps(usage: &Usage) -> Vec<String> {
    let mut gaps = Vec::new();
    if let Some(account) = &usage.account {
        let (unfinished, damaged) = match account.metering {
            Some(metering) => {
                ("had no final counts, so + marks a figure with an estimate", metering.damaged_lines)
            }
            None => ("had no final output count, so + marks a lower bound", 0),
        };
        for (number, noun, fault) in [
            (account.total.unfinished as usize, "response", unfinished),
            (damaged as usize, "line", "of the gateway's meter could not be read"),
            (account.agents.iter().filter(|it| it.spend.is_none()).count(), "subagent", "left no transcript"),
            (account.lines_not_understood as usize, "line", "could not be understood, and added nothing"),
        ] {
            gaps.extend((number > 0).then(|| format!("{} {fault}.", count(number, noun))));
        }
        gaps.extend((account.total.has_unrecorded && damaged == 0).then(|| UNRECORDED.into()));
        let in_transcripts = account.metering.and_then(|it| it.in_transcripts);
        let unmetered = in_transcripts
            .filter(|it| it.tokens.output > account.total.tokens.output && account.total.unfinished == 0);
        gaps.extend(unmetered.map(|spend| {
            let (tokens, cost) = (spend.tokens_label(), spend.cost_label());
            format!(
                "The transcripts count {tokens} tokens ({cost}), so some work did not go through the gateway."
            )
        }));
        let unpriced = account.by_model.iter().filter(|(_, spend)| spend.unpriced > 0);
        gaps.extend(unpriced.map(|(model, _)| match model {
            Some(model) => format!("{model} has no price; add one to prices.toml."),
            None => "Some responses name no model, and so have no price.".into(),
        }));
    }
    let named = usage.unread.iter().take(UNREAD_NAMED);
    gaps.extend(named.map(|unread| format!("Not read: {}: {}.", text::path(&unread.path), unread.cause)));
    let rest = usage.unread.len().saturating_sub(UNREAD_NAMED);
    gaps.extend((rest > 0).then(|| format!("Not read: {rest} more.")));
    gaps
}

/// For the header: "five-hour limit until 13:40".
pub fn limit(hit: &LimitHit, clock: &Clock) -> String {
    hit.resets.map_or(hit.kind.to_string(), |resets| format!("{} until {}", hit.kind, clock.time(resets)))
}

fn stall(hit: &LimitHit, clock: &Clock) -> String {
    let until = hit.resets.map(|resets| (clock.time(resets), resets.duration_since(clock.now)));
    match until {
        Some((time, Ok(wait))) => {
            format!("Stopped at the {} until {time}, in {}.", hit.kind, text::age(wait))
        }
        Some((time, Err(_))) => {
            format!("Stopped at the {}, which reset at {time}. Tell the agent to go on.", hit.kind)
        }
        None => format!("Stopped at the {}; its reset time is unknown.", hit.kind),
    }
}

/// Everything about one subagent.
pub fn subagent(account: &Account, agent: &Subagent, run: &Run, clock: &Clock) -> Outline {
    let mut outline = Outline::default();
    let (state, unknown) = (agent.state(clock.now, clock.timeout), || UntrustedText::from("unknown"));
    let quiet = agent.quiet_for(clock.now).filter(|_| state == State::Stuck);
    outline.field(
        "State",
        quiet.map_or(state.to_string(), |it| format!("{state}, quiet for {}", text::age(it))),
    );
    agent.failure.iter().for_each(|failure| outline.warning(failure.clone()));
    outline.optional("Tool", agent.tool.as_ref().map(|it| format!("{} {}", it.name, it.subject)));
    outline.optional("Task", agent.description.clone());
    outline.field("Role", format!("{} (inferred)", agent.role));
    outline.field("Ledger id", agent.ledger_id.clone().unwrap_or_else(unknown));
    let parent = agent.parent.as_ref().and_then(|parent| account.agent(parent));
    outline.optional("Launched by", parent.map(|parent| parent.name().clone()));
    outline.field("Model", agent.model.clone().unwrap_or_else(unknown));
    outline.optional("Started", agent.started().map(|at| clock.time(at)));
    outline.optional(
        "Worked",
        agent.duration(clock.now, clock.timeout).map(|worked| match agent.work_periods.len() {
            1 => text::age(worked),
            work_periods => format!("{}, resumed {}", text::age(worked), count(work_periods - 1, "time")),
        }),
    );
    match &agent.spend {
        Some(spend) => {
            outline.field("Tokens", tokens(spend));
            outline.field("Cost", cost(spend));
            outline.field("Shell calls", shell(&agent.shell));
        }
        None => outline.field("Tokens", "unknown: its transcript was not found"),
    }
    outline.field("Agent id", agent.id.clone());
    outline.section("Units", |section| {
        agent.units.iter().for_each(|id| section.text(unit_name(run, id)));
    });
    let own = account.unwrapped.iter().filter(|call| call.agent.as_ref() == Some(&agent.id));
    outline.then(calls(account, own, clock))
}

/// The calls that ran target code outside the wrapper. Empty if there are none.
pub fn unwrapped(account: &Account, clock: &Clock) -> Outline {
    let mut outline = calls(account, account.unwrapped.iter(), clock);
    let left_out = account.shell.unwrapped.saturating_sub(account.unwrapped.len() as u64);
    if left_out > 0 {
        outline.text(format!("And {left_out} earlier ones."));
    }
    outline
}

fn calls<'a>(account: &Account, calls: impl Iterator<Item = &'a ShellCall>, clock: &Clock) -> Outline {
    let mut outline = Outline::default();
    outline.section("Outside the sandbox wrapper (a heuristic)", |section| {
        for call in calls {
            let at = call.at.map(|at| format!(", {}", clock.time(at))).unwrap_or_default();
            section.item(format!("{}{at}", account.caller(call)), call.command.clone());
        }
    });
    outline
}

/// The totals by phase, role, model and unit, each under its heading.
pub fn breakdowns<'a>(account: &'a Account, run: &Run) -> [(&'static str, Vec<(String, &'a Spend)>); 4] {
    fn rows<T>(totals: &[(T, Spend)], label: impl Fn(&T) -> Option<String>) -> Vec<(String, &Spend)> {
        totals.iter().map(|(key, spend)| (label(key).unwrap_or("unknown".into()), spend)).collect()
    }
    [
        ("By phase", rows(&account.by_phase, |phase| phase.map(|it| it.to_string()))),
        ("By role", rows(&account.by_role, |role| Some(role.to_string()))),
        ("By model", rows(&account.by_model, |model| model.as_ref().map(ToString::to_string))),
        ("By unit", rows(&account.by_unit, |id| Some(unit_name(run, id)))),
    ]
}

fn unit_name(run: &Run, id: &UntrustedText) -> String {
    run.unit(id).filter(|unit| unit.is_labelled()).map_or_else(|| id.to_string(), |unit| unit.name())
}

fn place(searched: &Searched) -> String {
    let held = searched.transcripts.map_or("not found".into(), |files| count(files, "transcript"));
    format!("{} ({}, {held})", text::path(&searched.folder), searched.agent)
}

/// "22 (18 running, 4 done)".
pub fn states(account: &Account, clock: &Clock) -> String {
    let counts = State::iter().map(|state| (account.count(state, clock.now, clock.timeout), state));
    let present: Vec<_> =
        counts.filter(|it| it.0 > 0).map(|(agents, state)| format!("{agents} {state}")).collect();
    match present.as_slice() {
        [] => "none".into(),
        [only] => only.clone(),
        _ => format!("{} ({})", account.agents.len(), present.join(", ")),
    }
}

/// `None` without a budget.
pub fn budget(invocations: &Invocations) -> Option<String> {
    let reserves =
        invocations.reserves.iter().map(|it| format!("{} {}/{}", it.purpose, it.used, it.reserved));
    Some(format!(
        "{} of {}; {}",
        invocations.made,
        invocations.budget?,
        reserves.collect::<Vec<_>>().join(", ")
    ))
}

fn tokens(spend: &Spend) -> String {
    let [input, output, written, read] = spend.labels();
    format!("{input} input, {output} output, {written} cache write, {read} cache read")
}

fn cost(spend: &Spend) -> String {
    spend.dollars().map_or("unknown".into(), |_| spend.cost_label())
}

fn estimate(estimate: &Estimate) -> String {
    let cost =
        estimate.dollars.as_ref().map(|it| format!(", {} to {}", dollars(*it.start()), dollars(*it.end())));
    let (least, most) = (compact(*estimate.tokens.start()), compact(*estimate.tokens.end()));
    format!("{least} to {most} tokens{} ({})", cost.unwrap_or_default(), estimate.basis)
}

fn shell(counts: &ShellCounts) -> String {
    let ShellCounts { total, wrapped, unwrapped, refused } = counts;
    match total {
        0 => "none".into(),
        _ => format!(
            "{total} ({wrapped} wrapped, {unwrapped} outside the wrapper, {refused} refused, {} plain)",
            counts.plain()
        ),
    }
}

/// "haiku-4-5" for "claude-haiku-4-5-20251001", where room is short.
pub fn short_model(model: &UntrustedText) -> String {
    let name = model_name::plain(&model.to_string());
    name.strip_prefix("claude-").unwrap_or(&name).into()
}
