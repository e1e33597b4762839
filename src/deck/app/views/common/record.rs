//! How records, candidates and units are grouped, and what their rows and details show.

use ratatui::text::Span;

use super::{record_key, spending};
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::ledger::Unit;
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::pocs::Step;
use crate::deck::app::views::definition::RowText;
use crate::deck::app::views::{Sort, View, poc};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, Place, flat, grouped, under};
use crate::deck::widgets::badges;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::outline;
use crate::review::outline::Payloads;
use crate::review::standing::{ANSWERED, Assessment, Level, NEEDS_NO_OWNER, Standing, Suggestion};
use crate::review::triage::entry::State;
use crate::review::triage::{Decisions, Settler};

/// A longer title would push the rest of its record off the screen.
const MAX_TITLE: usize = 400;
const MAX_FAULTS: usize = 3;
const STANDING_WIDTH: u16 = 9;

pub fn detail(page: &mut DetailPage, app: &App, record: &Finding) {
    let (theme, fingerprint) = (page.theme, &record.fingerprint);
    let foreign = Decisions::unknown(String::new());
    let decisions = if app.has_decisions_for(fingerprint) { &*app.open.decisions } else { &foreign };
    let decision = decisions.of(fingerprint);
    let title = text::shorten(record.title.raw(), MAX_TITLE);
    page.styled("title", &*title);
    if title != record.title.raw() {
        page.styled("muted", format!("The title is cut; {} shows all of it.", app.how_to_run(Action::Raw)));
    }
    let finding = decisions.assess(record);
    let mut facts = vec![
        badges::standing(theme, finding.standing, finding.label()),
        theme.span("muted", " · skill: "),
        badges::verdict(theme, record.kind(), record.verdict_label()),
        theme.span("muted", " · decision: "),
        badges::decision(theme, decisions, fingerprint),
    ];
    facts.extend(
        decision.priority.map(|priority| theme.span("mark", format!(" · your priority: {priority}"))),
    );
    facts.extend(finding.assignee().map(|name| theme.span("label", format!(" · assigned to {name}"))));
    page.spans(0, facts);
    if app.has_decisions_for(fingerprint) {
        poc::brief(page, app, fingerprint);
    }
    if record.is_lead() && finding.standing.is_none_or(|it| matches!(it, Standing::Open | Standing::Waiting))
    {
        let mut reasons = Suggestion::of(&finding).reasons;
        reasons.retain(|reason| *reason != NEEDS_NO_OWNER);
        reasons.push(decision.settler(record).heading());
        page.spans(2, [theme.span("muted", format!("A guess: {}", reasons.join(", ")))]);
    }
    if app.view().other_runs.is_none() {
        earlier_runs(page, app, fingerprint);
    }
    faults(page, app, Key::Record(fingerprint.clone()));
    let across_runs = app.view().other_runs.as_ref().map(|runs| (runs.history)(app, fingerprint));
    page.outline(&outline::remarks(record, decisions).then(across_runs.unwrap_or_default()));
    if record.is_lead() {
        if page.width > 80 {
            page.blank();
        }
        page.beside(&outline::blockers(record, decisions), &outline::plan(record));
    }
    page.outline(&outline::substance(record, Payloads::Shown).then(outline::history(record, decisions)));
    let producers: Vec<_> = app.open.run.producers(fingerprint).into_iter().map(|unit| &unit.id).collect();
    spending::on_units(page, app, &producers, "the units that produced it");
}

fn earlier_runs(page: &mut DetailPage, app: &App, record: &UntrustedText) {
    if let Some(run) = app.open.earlier.left_behind.get(record) {
        page.warning(format!("Not in this run. It is shown as {run} had it."));
    }
    if let Some(suggested) = app.open_match(record) {
        let (earlier, key) = (&suggested.earlier, app.how_to_run(Action::Match));
        page.warning(format!("May be the earlier {earlier}: {}. {key} compares them.", suggested.grounds()));
    }
}

fn faults(page: &mut DetailPage, app: &App, key: Key) {
    for fault in app.faults(&key).take(MAX_FAULTS) {
        let (start, text) =
            (page.lines.len(), format!("{} {}", badges::check_glyph(fault.level), fault.message));
        page.spans(2, [badges::check(page.theme, fault.level, text)]);
        page.link_from(start, Key::Check(fault.key.clone()));
    }
    if let more @ 1.. = app.faults(&key).count().saturating_sub(MAX_FAULTS) {
        page.styled(
            "muted",
            format!("  and {more} more; {} lists them", app.how_to_run(Action::Show(View::Checks))),
        );
    }
}

pub fn candidate(page: &mut DetailPage, app: &App, fingerprint: &UntrustedText) {
    page.styled("title", fingerprint.to_string());
    page.styled(
        "verdict.candidate",
        "A candidate: a hunter reported it, and findings.json has no record of it. It is not a finding.",
    );
    faults(page, app, Key::Record(fingerprint.clone()));
    for unit in app.open.run.producers(fingerprint) {
        page.heading(unit.name());
        page.outline(&outline::unit_checks(unit));
    }
}

pub fn unit(page: &mut DetailPage, app: &App, unit: &Unit) {
    if app.nav.raw {
        return page.code("", unit.excerpt.json().raw());
    }
    page.styled("title", unit.name());
    faults(page, app, Key::Unit(unit.id.clone()));
    page.outline(&outline::unit(unit));
    spending::on_units(page, app, &[&unit.id], "this unit");
}

/// In an order that depends on decisions and PoCs, gives each new record a place, which it keeps until the user
/// chooses the view or an order again. Otherwise rows would move while they are worked on.
pub fn keep_places(app: &mut App, records: fn(&App) -> Vec<&Finding>) {
    let (decisions, known) = (&app.open.decisions, &app.list().places);
    let new = records(app).into_iter().filter(|record| !known.contains_key(&record.fingerprint));
    let new = new.map(|record| decisions.assess(record));
    let ordered: Vec<_> = match app.nav.sort() {
        Some(Sort::Suggested) => {
            let mut leads: Vec<_> = new.map(|lead| (Suggestion::of(&lead), lead.record)).collect();
            leads.sort_by_key(|(suggestion, _)| suggestion.rank());
            leads.into_iter().map(|(it, lead)| (lead, (it.need as i32, it.need.heading()))).collect()
        }
        Some(Sort::Standing) => {
            let mut findings: Vec<_> = new.collect();
            findings.sort_by_cached_key(Assessment::urgency);
            let group = |finding: &Assessment| match finding.standing {
                _ if finding.is_answered() => (-1, ANSWERED),
                Some(standing) => (standing as i32, standing.label()),
                None => (0, "unknown"),
            };
            findings.iter().map(|finding| (finding.record, group(finding))).collect()
        }
        _ => return,
    };
    let places = ordered.into_iter().zip(known.len()..);
    let places: Vec<_> = places
        .map(|((record, group), position)| (record.fingerprint.clone(), Place { group, position }))
        .collect();
    app.list_mut().places.extend(places);
}

pub fn groups(app: &App, mut records: Vec<&Finding>) -> Vec<Group> {
    let decisions = &app.open.decisions;
    if matches!(app.nav.sort(), Some(Sort::Suggested | Sort::Standing)) {
        let place =
            |record: &Finding| Some((*app.list().places.get(&record.fingerprint)?, record_key(record)));
        let mut placed: Vec<_> = records.into_iter().filter_map(place).collect();
        placed.sort_by_key(|(place, _)| (place.group, place.position));
        let groups = placed.chunk_by(|(a, _), (b, _)| a.group == b.group);
        return groups
            .map(|rows| under(rows[0].0.group.1, rows.iter().map(|(_, key)| key.clone())))
            .collect();
    }
    if app.nav.sort() == Some(Sort::Title) {
        records.sort_by_cached_key(|record| record.title.raw().to_lowercase());
        return flat(records.into_iter().map(record_key));
    }
    records.sort_by_cached_key(|record| decisions.urgency(record));
    let group = |record: &Finding| -> (i32, String) {
        let decision = decisions.of(&record.fingerprint);
        match (app.nav.sort(), record.blockers().first()) {
            // By the first blocker, cleared or not, so that ticking one off does not move the row.
            (Some(Sort::Blocker), Some(blocker)) => {
                let kind = decision.kinds_of(blocker)[0];
                (kind as i32, kind.heading().into())
            }
            (Some(Sort::Blocker), None) => (i32::MAX, "no blocker named".into()),
            (Some(Sort::Settler), _) => {
                (decision.settler(record) as i32, decision.settler(record).heading().into())
            }
            (Some(Sort::Priority), _) => match decision.priority {
                Some(priority) => (-(priority as i32), format!("your priority: {priority}")),
                None => (1, "no priority from you".into()),
            },
            (Some(Sort::Decision), _) if decision.is_in_conflict() => (-2, "in conflict".into()),
            (Some(Sort::Decision), _) if decision.is_stale() => (-1, "stale".into()),
            (Some(Sort::Decision), _) => (decision.state as i32, decisions.label(&record.fingerprint)),
            (Some(Sort::Assignee), _) => match &decision.assignee {
                Some(name) => (0, format!("@{name}")),
                None => (1, "nobody's".into()),
            },
            (Some(Sort::File), _) => match record.place().and_then(|place| place.file.as_ref()) {
                Some(file) => (0, file.to_string()),
                None => (1, "no file named".into()),
            },
            _ if record.kind() == VerdictKind::Unknown => (record.kind() as i32, "unknown verdict".into()),
            _ => (record.kind() as i32, record.kind().label().into()),
        }
    };
    grouped(records.into_iter().map(|record| (group(record), record_key(record))))
}

pub fn row(app: &App, theme: &Theme, fingerprint: &UntrustedText) -> RowText {
    let Some((record, _)) = app.record(fingerprint) else {
        let lead = column(theme.span("verdict.candidate", "candidate"), 10 + STANDING_WIDTH);
        return (lead, vec![fingerprint.to_string().into()]);
    };
    let finding = app.open.decisions.assess(record);
    let mut lead = match (app.nav.view == View::Leads).then(|| finding.decision.settler(record)) {
        Some(Settler::You) => column(theme.span("good", "you"), 5),
        Some(settler) => column(theme.span("muted", settler.to_string()), 5),
        None => column(badges::verdict_or_severity(theme, record), 9),
    };
    let style = if record.kind() == VerdictKind::Rejected { "muted" } else { "text" };
    let title = theme.span(style, text::one_line(&text::shorten(record.title.raw(), 600)));
    // Another repository's decisions are not loaded, and must not look open.
    if !app.has_decisions_for(fingerprint) {
        return (lead, vec![title]);
    }
    let standing = finding.standing.map_or("unknown".into(), |it| it.to_string());
    lead.extend(column(badges::standing(theme, finding.standing, standing), STANDING_WIDTH));

    let tag = |span: Span<'static>| Span::styled(format!("[{}] ", span.content), span.style);
    let mut text: Vec<_> = tags(app, theme, &finding).into_iter().map(tag).collect();
    text.extend(finding.assignee().map(|name| badges::assignee(theme, name)));
    let poc = poc::standing(app, theme, fingerprint)
        .map(|it| Span::styled(format!("PoC {}", it.content), it.style));
    // A verdict that the decision agrees with leaves the room to the title.
    let is_agreed = finding.decision.state == State::Reproduced
        && finding.proof().is_some()
        && finding.poc.is_some_and(|it| it.fix.is_none())
        && matches!(app.poc_step(fingerprint), None | Some(Step::Ended(_)));
    text.extend(
        if is_agreed {
            [Some(title), Some(" ".into()), poc.map(tag)]
        } else {
            [poc.map(tag), Some(title), None]
        }
        .into_iter()
        .flatten(),
    );
    let is_ranked = app.nav.sort() == Some(Sort::Suggested) && finding.is(Standing::Open);
    let reasons = is_ranked.then(|| Suggestion::of(&finding).in_words()).flatten();
    text.extend(reasons.map(|reasons| theme.span("muted", format!(" · {reasons}"))));
    (lead, text)
}

/// What the standing does not say of the decision.
fn tags(app: &App, theme: &Theme, finding: &Assessment) -> Vec<Span<'static>> {
    let (decision, fingerprint) = (finding.decision, &finding.record.fingerprint);
    let says_more = matches!(decision.state, State::Investigating | State::Reproduced | State::Refuted)
        || decision.is_stale()
        || decision.is_in_conflict();
    let tags = [
        says_more.then(|| badges::decision(theme, &app.open.decisions, fingerprint)),
        finding.is_answered().then(|| theme.span("decision.stale", "answered")),
        (finding.is_waiting() && !finding.is(Standing::Waiting))
            .then(|| theme.span("decision.ask-owner", "waiting")),
        decision.priority.map(|priority| badges::level(theme, Some(Level::Priority(priority)))),
        app.open
            .earlier
            .left_behind
            .get(fingerprint)
            .map(|run| theme.span("muted", format!("only in {run}"))),
        app.open_match(fingerprint).map(|_| theme.span("warning", "seen before?")),
    ];
    tags.into_iter().flatten().collect()
}
