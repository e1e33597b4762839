//! The details of what an audit produces: a record, a candidate, a unit.

use super::detail_page::DetailPage;
use super::{badges, spending};
use crate::audit::run::findings::Finding;
use crate::audit::run::ledger::Unit;
use crate::base::outline::Outline;
use crate::base::text::{self, UntrustedText};
use crate::deck::action::Action;
use crate::deck::app::App;
use crate::deck::app::list::Key;
use crate::deck::app::view::View;
use crate::review::outline::{self, Payloads};
use crate::review::triage::Decisions;

/// A longer title would push the rest of its record off the screen.
const MAX_TITLE: usize = 400;
const MAX_FAULTS: usize = 3;

pub fn record(page: &mut DetailPage, app: &App, record: &Finding) {
    let (theme, fingerprint) = (page.theme, &record.fingerprint);
    let foreign = Decisions::unknown(String::new());
    let decisions = if app.has_decisions_for(fingerprint) { &*app.decisions } else { &foreign };
    let decision = decisions.of(fingerprint);
    let title = text::shorten(record.title.raw(), MAX_TITLE);
    page.styled("title", &*title);
    if title != record.title.raw() {
        page.styled("muted", format!("The title is cut; {} shows all of it.", app.way_to(Action::Raw)));
    }
    let mut standing =
        vec![badges::verdict(theme, record.kind(), record.standing()), theme.span("muted", " · decision: ")];
    standing.push(badges::decision(theme, decisions, fingerprint));
    standing.extend(
        decision.priority.map(|priority| theme.span("mark", format!(" · your priority: {priority}"))),
    );
    standing.extend(
        record.is_lead().then(|| theme.span("muted", format!(" · {}", decision.settler(record).heading()))),
    );
    page.spans(0, standing);
    faults(page, app, Key::Record(fingerprint.clone()));
    page.outline(&outline::remarks(record, decisions).then(across_runs(app, fingerprint)));
    if record.is_lead() {
        if page.width > 80 {
            page.blank();
        }
        page.beside(&outline::blockers(record, decisions), &outline::plan(record));
    }
    page.outline(&outline::substance(record, Payloads::Shown).then(outline::history(record, decisions)));
    let producers: Vec<_> = app.run.producers(fingerprint).into_iter().map(|unit| &unit.id).collect();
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
        page.styled("muted", format!("  and {more} more; {} lists them", app.way_to(Action::Checks)));
    }
}

fn across_runs(app: &App, fingerprint: &UntrustedText) -> Outline {
    let mut outline = Outline::default();
    match (app.view, &app.comparison, &app.union) {
        (View::Compare, Some(comparison), _) => {
            for run in [&comparison.old, &comparison.new] {
                outline.field(
                    run.folder_name(),
                    run.record(fingerprint).map_or("no record".into(), Finding::standing),
                );
            }
            return outline.then(outline::change(comparison, fingerprint));
        }
        (View::Union, _, Some(union)) => {
            union
                .sightings(fingerprint)
                .into_iter()
                .for_each(|(record, run)| outline.field(run.folder_name(), record.standing()));
        }
        _ => {}
    }
    outline
}

pub fn candidate(page: &mut DetailPage, app: &App, fingerprint: &UntrustedText) {
    page.styled("title", fingerprint.to_string());
    page.styled(
        "verdict.candidate",
        "A candidate: a hunter reported it, and findings.json has no record of it. It is not a finding.",
    );
    faults(page, app, Key::Record(fingerprint.clone()));
    for unit in app.run.producers(fingerprint) {
        page.heading(unit.name());
        page.outline(&outline::unit_checks(unit));
    }
}

pub fn unit(page: &mut DetailPage, app: &App, unit: &Unit) {
    if app.raw {
        return page.code("", unit.excerpt.json().raw());
    }
    page.styled("title", unit.name());
    faults(page, app, Key::Unit(unit.id.clone()));
    page.outline(&outline::unit(unit));
    spending::on_units(page, app, &[&unit.id], "this unit");
}
