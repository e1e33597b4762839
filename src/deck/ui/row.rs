//! What each kind of row says: fixed columns first, then the text that may wrap.

use std::collections::BTreeSet;

use ratatui::text::Span;

use super::{badges, wrap};
use crate::audit::run::catalogue::Listing;
use crate::audit::run::feed::NewsKind;
use crate::audit::run::findings::VerdictKind;
use crate::audit::validate::Subject;
use crate::base::text::{self, UntrustedText};
use crate::deck::app::App;
use crate::deck::app::list::{Key, Row};
use crate::deck::app::view::{Sort, View};
use crate::deck::config::theme::Theme;
use crate::review::triage::Settler;

type Spans = Vec<Span<'static>>;

/// Widths that all rows of a frame share.
pub struct Columns {
    agent: u16,
    decision: u16,
    rule: u16,
}

impl Columns {
    pub fn of(app: &App, theme: &Theme) -> Self {
        let decided =
            app.decisions.by_fingerprint.keys().filter(|fingerprint| app.record(fingerprint).is_some());
        let decision =
            decided.map(|it| badges::decision(theme, &app.decisions, it).width() as u16).fold(10, u16::max);
        let agents = if app.view == View::Agents { app.run.agents() } else { &[] };
        let checks = app.checks.iter().filter(|_| app.view == View::Checks).flat_map(|it| &it.report.items);
        let rules: BTreeSet<_> = checks.map(|item| item.rule).collect();
        Self {
            rule: rules.iter().map(|rule| rule.to_string().len()).max().unwrap_or(0) as u16,
            decision,
            agent: agents.iter().map(|agent| agent.id.raw().len().min(30)).max().unwrap_or(0) as u16,
        }
    }
}

fn column(span: Span<'static>, width: u16) -> Spans {
    let mut spans = wrap::pad([span], width);
    spans.push(" ".into());
    spans
}

pub fn text(app: &App, theme: &Theme, row: &Row, columns: &Columns) -> (Spans, Spans) {
    let parts = match &row.key {
        Key::Group(name) => {
            let [arrow, name, members] = heading(app, theme, name, row.members);
            Some((vec![arrow], vec![name, members]))
        }
        Key::Check(key) => app.check(key).map(|item| {
            let rule = badges::check(
                theme,
                item.level,
                format!("{} {}", badges::check_glyph(item.level), item.rule),
            );
            let subject = match &item.subject {
                Subject::Unit(id) => app.unit(id).map_or_else(|| id.to_string(), |unit| unit.name()),
                Subject::Record(name) | Subject::Document(name) => name.to_string(),
                Subject::Run => String::new(),
            };
            let message = item.message.to_string();
            let subject = (!message.contains(&subject)).then(|| theme.span("muted", format!(" · {subject}")));
            (column(rule, columns.rule + 3), [message.into()].into_iter().chain(subject).collect())
        }),
        Key::Record(fingerprint) => Some(record(app, theme, fingerprint, columns)),
        Key::Unit(id) => app.unit(id).map(|unit| {
            let status = format!("{} {}", badges::unit_glyph(unit.status()), unit.status().label());
            (column(badges::unit(theme, unit.status(), status), 16), vec![unit.name().into()])
        }),
        Key::Agent(id) => app.run.agent(id).map(|agent| {
            let (units, files) = (agent.units.len(), app.run.files_of(agent).count());
            let waves = agent.waves.iter().map(|wave| format!("wave {wave}"));
            let facts = waves.chain((units > 0).then(|| text::count(units, "unit")));
            let facts: Vec<_> = facts.chain((files > 0).then(|| text::count(files, "file"))).collect();
            let working = theme.span("unit.in_progress", if agent.is_working { " ● working" } else { "" });
            (
                column(id.to_string().into(), columns.agent + 1),
                vec![theme.span("muted", facts.join(", ")), working],
            )
        }),
        Key::File(path) => app.run.inventory().file(path).map(|file| {
            let name = path.strip_prefix(crate::audit::run::layout::AGENTS).unwrap_or(path);
            (
                vec![theme.span("muted", format!("{:>8}  ", badges::size(file.size)))],
                vec![text::path(name).into()],
            )
        }),
        Key::Run(path) => app.listing(path).map(|listing| run(app, theme, listing)),
        Key::News(serial) => app.news(*serial).map(|item| {
            let time = app.setup.time_zone.to_datetime(item.at.try_into().unwrap_or_default());
            let words = match item.news.kind {
                NewsKind::Phase | NewsKind::Ended => theme.span("heading", &item.news.text),
                NewsKind::Stalled | NewsKind::Warning => theme.span("warning", &item.news.text),
                NewsKind::Unit(status) => badges::unit(theme, status, &item.news.text),
                NewsKind::Record(kind) => badges::verdict(theme, kind, &item.news.text),
                NewsKind::Other => item.news.text.clone().into(),
            };
            (vec![theme.span("muted", time.strftime("%H:%M:%S ").to_string())], vec![words])
        }),
        Key::Step(index) => app.step(*index).map(|step| {
            let kind = step.kind.as_ref().map(ToString::to_string).unwrap_or_default();
            let scope = step.scope.as_ref().map(|scope| format!("  {scope}")).unwrap_or_default();
            (column(theme.span("label", kind), 11), vec![step.location().into(), theme.span("muted", scope)])
        }),
        Key::Proof => {
            Some((column(theme.span("label", "proof"), 8), vec![super::sandbox::standing(app, theme)]))
        }
        Key::Pane(id) => app.pane(*id).map(|pane| {
            let status = theme.span(
                if pane.is_live() { "unit.in_progress" } else { "text" },
                format!("{}  ", pane.status(app.now)),
            );
            (
                column(theme.span("label", format!("pane {}", id.0)), 8),
                vec![status, pane.order.prepared.subject.fingerprint.to_string().into()],
            )
        }),
        Key::Receipt(id) => app.receipt(id).map(|receipt| {
            (
                column(theme.span("muted", id.to_string()), 8),
                vec![format!("{}  {}", receipt.ending(), receipt.fingerprint).into()],
            )
        }),
        // Their views draw them.
        Key::MapRow(_) | Key::Subagent(_) | Key::Totals | Key::Unwrapped => None,
    };
    parts.unwrap_or_default()
}

pub fn heading(app: &App, theme: &Theme, name: &str, members: usize) -> [Span<'static>; 3] {
    let arrow = if app.list().folded.contains(name) { "▸ " } else { "▾ " };
    [theme.span("muted", arrow), theme.span("heading", name), theme.span("muted", format!(" ({members})"))]
}

fn record(app: &App, theme: &Theme, fingerprint: &UntrustedText, columns: &Columns) -> (Spans, Spans) {
    let Some((record, _)) = app.record(fingerprint) else {
        return (
            column(theme.span("verdict.candidate", "candidate"), 10 + columns.decision),
            vec![fingerprint.to_string().into()],
        );
    };
    let decision = app.decisions.of(fingerprint);
    let mut lead = match (app.view, decision.settler(record)) {
        (View::Leads, Settler::You) => column(theme.span("good", "you"), 5),
        (View::Leads, settler) => column(theme.span("muted", settler.to_string()), 5),
        _ => column(badges::standing(theme, record), 9),
    };
    // Another repository's decisions are not loaded, and must not look open.
    if app.has_decisions_for(fingerprint) {
        lead.extend(column(badges::decision(theme, &app.decisions, fingerprint), columns.decision));
    }
    let priority = decision.priority.filter(|_| app.has_decisions_for(fingerprint));
    let priority = priority.map(|it| theme.span("mark", format!("[yours: {}] ", badges::short_severity(it))));
    let style = if record.kind() == VerdictKind::Rejected { "muted" } else { "text" };
    (
        lead,
        priority
            .into_iter()
            .chain([theme.span(style, text::one_line(&text::shorten(record.title.raw(), 600)))])
            .collect(),
    )
}

fn run(app: &App, theme: &Theme, listing: &Listing) -> (Spans, Spans) {
    let status = &listing.status;
    let name = match app.sort() {
        Some(Sort::Newest) => column(format!("{}/{}", status.run.repo, listing.folder_name).into(), 22),
        _ => column(listing.folder_name.clone().into(), 8),
    };
    let state_style =
        if status.run.state.is_some_and(|state| !state.has_ended()) { "phase.current" } else { "muted" };
    let mut facts: Spans = match &status.findings {
        None => vec![status.phase.name.to_string().into()],
        Some(counts) => [
            (VerdictKind::Confirmed, "confirmed"),
            (VerdictKind::NeedsValidation, "leads"),
            (VerdictKind::Unknown, "unknown"),
        ]
        .into_iter()
        .filter_map(|(kind, label)| {
            counts
                .get(&kind)
                .filter(|count| **count > 0 || kind != VerdictKind::Unknown)
                .map(|count| (kind, label, count))
        })
        .map(|(kind, label, count)| badges::verdict(theme, kind, format!("{count} {label}  ")))
        .collect(),
    };
    facts.extend((listing.location.path == app.run.location.path).then(|| theme.span("mark", " (open)")));
    ([name, column(theme.span(state_style, &listing.state_label), 14)].concat(), facts)
}
