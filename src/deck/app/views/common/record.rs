//! How records, candidates and units are grouped, and what their rows and details show.

use ratatui::text::Span;

use super::{record_key, spending};
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::ledger::Unit;
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::views::definition::RowText;
use crate::deck::app::views::{Sort, View, poc};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, flat, grouped};
use crate::deck::widgets::badges;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::outline;
use crate::review::outline::Payloads;
use crate::review::triage::{Decisions, Settler};

/// A longer title would push the rest of its record off the screen.
const MAX_TITLE: usize = 400;
const MAX_FAULTS: usize = 3;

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
    let mut standing = vec![
        badges::verdict(theme, record.kind(), record.verdict_label()),
        theme.span("muted", " · decision: "),
    ];
    standing.push(badges::decision(theme, decisions, fingerprint));
    standing.extend(
        decision.priority.map(|priority| theme.span("mark", format!(" · your priority: {priority}"))),
    );
    standing.extend(
        record.is_lead().then(|| theme.span("muted", format!(" · {}", decision.settler(record).heading()))),
    );
    page.spans(0, standing);
    if app.has_decisions_for(fingerprint) {
        poc::brief(page, app, fingerprint);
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

pub fn groups(app: &App, mut records: Vec<&Finding>) -> Vec<Group> {
    let decisions = &app.open.decisions;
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

pub fn row(app: &App, theme: &Theme, fingerprint: &UntrustedText, decision_width: u16) -> RowText {
    let Some((record, _)) = app.record(fingerprint) else {
        return (
            column(theme.span("verdict.candidate", "candidate"), 10 + decision_width),
            vec![fingerprint.to_string().into()],
        );
    };
    let decision = app.open.decisions.of(fingerprint);
    let mut lead = match (app.nav.view, decision.settler(record)) {
        (View::Leads, Settler::You) => column(theme.span("good", "you"), 5),
        (View::Leads, settler) => column(theme.span("muted", settler.to_string()), 5),
        _ => column(badges::standing(theme, record), 9),
    };
    // Another repository's decisions are not loaded, and must not look open.
    if app.has_decisions_for(fingerprint) {
        lead.extend(column(badges::decision(theme, &app.open.decisions, fingerprint), decision_width));
    }
    let priority = decision.priority.filter(|_| app.has_decisions_for(fingerprint));
    let priority = priority.map(|it| theme.span("mark", format!("[yours: {}] ", badges::short_severity(it))));
    let poc = poc::standing(app, theme, fingerprint).filter(|_| app.has_decisions_for(fingerprint));
    let poc = poc.map(|it| Span::styled(format!("[PoC {}] ", it.content), it.style));
    let style = if record.kind() == VerdictKind::Rejected { "muted" } else { "text" };
    (
        lead,
        priority
            .into_iter()
            .chain(poc)
            .chain([theme.span(style, text::one_line(&text::shorten(record.title.raw(), 600)))])
            .collect(),
    )
}

pub fn decision_width(app: &App, theme: &Theme) -> u16 {
    let decided =
        app.open.decisions.by_fingerprint.keys().filter(|fingerprint| app.record(fingerprint).is_some());
    decided.map(|it| badges::decision(theme, &app.open.decisions, it).width() as u16).fold(10, u16::max)
}
