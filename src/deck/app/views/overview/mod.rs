//! The Overview: what is real and what to do next, then a summary of the run, beside the feed of its changes.

mod charts;
mod standings;

use ratatui::text::Span;

use super::common::spending;
use super::definition::{Command, Definition, Layout, RowText, Tab};
use super::{View, checks};
use crate::agent::usage;
use crate::audit::run::Run;
use crate::audit::run::feed::{News, NewsKind};
use crate::audit::run::findings::VerdictKind;
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::audit::run::ledger::UnitStatus;
use crate::audit::run::metadata::RunState;
use crate::audit::run::status::{Status, UnitCounts};
use crate::audit::validate::Level;
use crate::base::outline::Outline;
use crate::base::text;
use crate::base::text::count;
use crate::deck::app::action::Action;
use crate::deck::app::{App, Focus, agent};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Key, flat};
use crate::deck::widgets::badges;
use crate::deck::widgets::badges::UNIT_ORDER;
use crate::deck::widgets::detail_page::DetailPage;
use crate::review::filter::{Field, Values, words};
use crate::review::outline;
use crate::review::standing::Tally;

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "overview", description: "Overview: what is real, and what to do next" }),
    tab: Tab::Own("Overview"),
    scopes: &["overview"],
    hints: &[
        Action::Show(View::Findings),
        Action::Show(View::Leads),
        Action::Raw,
        Action::Show(View::Checks),
        Action::SwitchPanel,
        Action::Export,
        Action::Copy,
        Action::Zoom,
        Action::Palette,
        Action::Quit,
    ],
    layout: Layout { first_width: Some(56), focused_height: 68, unfocused_height: 22, header_lines: 0 },
    title: |_| "Changes".into(),
    groups: |app| flat(app.open.feed.iter().rev().map(|item| Key::News(item.serial))),
    empty_text: |_| "Changes show here as they happen.".into(),
    filter_values,
    row,
    summary: Some(summary),
    shows_time: true,
    perform,
    links: |app| Vec::from_iter(selected_news(app).and_then(|news| news.subject.clone()).map(Key::from)),
    can_copy: |_| true,
    copy,
    on_show: |app| app.list_mut().go_to(0),
    ..Definition::DEFAULT
};

const LABEL_WIDTH: u16 = 11;

fn label(page: &DetailPage, label: &str) -> Vec<Span<'static>> {
    vec![page.theme.span("label", format!("{label:width$}", width = LABEL_WIDTH.into()))]
}

pub fn field(page: &mut DetailPage, name: &str, spans: impl IntoIterator<Item = Span<'static>>) {
    page.spans(LABEL_WIDTH, label(page, name).into_iter().chain(spans));
}

fn summary(page: &mut DetailPage, app: &App) {
    if app.nav.raw {
        return page.outline(&facts(app));
    }
    let is_tall = page.height > 20;
    let (run, theme, status) = (&*app.open.run, page.theme, Status::of(&app.open.run));
    let gap = |page: &mut DetailPage| is_tall.then(|| page.blank());
    warnings(app).into_iter().for_each(|warning| page.warning(warning));
    gap(page);
    contained_agent(page, app);
    gap(page);
    let all = app.all_findings();
    standings::real(page, app, &all);
    gap(page);
    standings::next(page, app, &all);
    gap(page);
    standings::since_last_run(page, app);
    gap(page);
    if !run.has_reported() {
        field(page, "Phase", phase(app).map(|(style, words)| theme.span(style, words)));
    }
    match &status.units {
        Some(units) => {
            let width =
                page.width.saturating_sub(LABEL_WIDTH + units.summary().len() as u16 + 2).clamp(10, 60);
            field(
                page,
                "Coverage",
                coverage_bar(page, units, width)
                    .into_iter()
                    .chain([format!("  {}", units.summary()).into()])
                    .collect::<Vec<_>>(),
            );
            unit_legend(page, run, LABEL_WIDTH, label(page, ""));
        }
        None => field(page, "Coverage", [theme.span("muted", run.absence(LEDGER))]),
    }
    gap(page);
    if run.state() == Some(RunState::InProgress) {
        charts::draw(page, app);
        gap(page);
    }
    findings(page, run, &status);
    outline::leads(run, &app.open.decisions)
        .into_iter()
        .for_each(|leads| field(page, "Leads", [leads.into()]));
    integrity(page, app);
    gap(page);
    spending::summary(page, app);
    if let Err(why) = &app.open.target {
        field(page, "Target", [theme.span("muted", why.to_string())]);
    }
    let key = theme.span("key", app.how_to_run(Action::Raw));
    field(
        page,
        "Details",
        [key, theme.span("muted", "  the directory, the target and the run's other fields")],
    );
}

fn contained_agent(page: &mut DetailPage, app: &App) {
    let Some(status) = &app.open.agent else { return };
    let (theme, name) = (page.theme, agent::title(status.task));
    let key = theme.span("key", format!("  {}", app.how_to_run(Action::ShowAgent)));
    let state = badges::agent_state(theme, status.state, status.summary());
    field(page, name, [state, format!("; {}", status.spending()).into(), key, theme.span("muted", " more")]);
    for (label, words) in agent::details(status, 150) {
        field(page, label, [theme.span(if label == "Last words" { "muted" } else { "warning" }, words)]);
    }
}

/// The phase and what it rests on, each with its style.
fn phase(app: &App) -> [(&'static str, String); 2] {
    let inference = app.phase();
    [
        ("title", format!("{} of 6, {}", inference.phase as u8, inference.phase)),
        ("muted", format!(" (inferred: {})", inference.basis)),
    ]
}

fn warnings(app: &App) -> Vec<String> {
    let run = &app.open.run;
    let mut warnings =
        Vec::from_iter(app.open.usage.iter().flat_map(|it| usage::outline::warnings(it, &app.clock())));
    warnings.extend(app.stalled_for().filter(|_| app.open.limit().is_none()).map(|quiet| {
        format!("Stalled? The run is in progress, and nothing has changed for {}. A run whose agent died stays so.", text::age(quiet))
    }));
    if let Some(metadata) = run.metadata().filter(|metadata| metadata.state() == RunState::Incomplete) {
        warnings.push(format!(
            "Incomplete: {}",
            metadata.incomplete_reason.as_ref().map_or("no reason is given", |it| it.raw())
        ));
    }
    warnings.extend(
        run.stale_files().iter().map(|file| format!("Stale: {file} is shown as it last could be read.")),
    );
    warnings.extend(run.problems().map(ToString::to_string));
    warnings.extend(run.inventory().cut_short.then(|| "The run has too many files to list them all.".into()));
    warnings.extend(app.open.decisions.unavailable.iter().map(|why| format!("Decisions are unknown: {why}")));
    warnings.extend(app.open.decisions.repository.questions().map(|question| capitalized(&question)));
    let conflicts = run
        .records()
        .iter()
        .filter(|record| app.open.decisions.of(&record.fingerprint).is_in_conflict())
        .count();
    warnings.extend((conflicts > 0).then(|| {
        format!(
            "{} between people's decisions; the filter is:conflict finds them.",
            count(conflicts, "conflict")
        )
    }));
    warnings.extend(app.runs.offered_run.iter().map(|offered| {
        format!(
            "A new run has appeared at {}; {} switches to it.",
            text::path(&offered.path),
            app.how_to_run(Action::SwitchRun)
        )
    }));
    warnings.extend(
        app.open.polling.iter().map(|why| format!("Polling for changes, since file events fail: {why}")),
    );
    warnings.extend(app.open.decisions.unreadable_receipts.iter().map(ToString::to_string));
    warnings.extend(app.setup.mistakes.iter().cloned());
    warnings
}

fn capitalized(sentence: &str) -> String {
    let mut characters = sentence.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Every status that has a unit gets a cell, so that one blocked unit among hundreds still shows.
fn coverage_bar(page: &DetailPage, units: &UnitCounts, width: u16) -> Vec<Span<'static>> {
    let present = UNIT_ORDER.into_iter().filter(|status| status.is_in_scope());
    let present: Vec<_> = present
        .map(|status| (status, units.count(|it| it == status)))
        .filter(|(_, count)| *count > 0)
        .collect();
    let (total, spare) =
        (units.count(UnitStatus::is_in_scope), usize::from(width).saturating_sub(present.len()));
    let mut so_far = 0;
    let segment = |(status, count): (UnitStatus, usize)| {
        let cells = 1 + spare * (so_far + count) / total - spare * so_far / total;
        so_far += count;
        let glyph = match status {
            UnitStatus::Covered | UnitStatus::Candidate => "█",
            UnitStatus::InProgress => "▒",
            UnitStatus::Planned => "░",
            _ => badges::unit_glyph(status),
        };
        badges::unit(page.theme, status, glyph.repeat(cells))
    };
    present.into_iter().map(segment).collect()
}

pub fn unit_legend(page: &mut DetailPage, run: &Run, indent: u16, lead: Vec<Span<'static>>) {
    let theme = page.theme;
    let item = |status: UnitStatus| {
        let count = run.ledger()?.count(|it| it == status);
        (count > 0).then(|| {
            badges::unit(theme, status, format!("{} {count} {}", badges::unit_glyph(status), status.label()))
        })
    };
    page.items(indent, lead, UNIT_ORDER.into_iter().filter_map(item));
}

fn findings(page: &mut DetailPage, run: &Run, status: &Status) {
    let theme = page.theme;
    let verdicts = status
        .findings
        .iter()
        .flatten()
        .filter(|(kind, count)| **count > 0 || **kind != VerdictKind::Unknown);
    let mut items: Vec<_> = verdicts
        .map(|(kind, count)| badges::verdict(theme, *kind, format!("{count} {}", kind.label())))
        .collect();
    items.extend(status.findings.is_none().then(|| theme.span("muted", run.absence(FINDINGS))));
    let candidates = status.candidates.filter(|count| *count > 0);
    items.extend(
        candidates.map(|it| {
            theme.span("verdict.candidate", format!("{} in the ledger only", count(it, "candidate")))
        }),
    );
    page.items(LABEL_WIDTH, label(page, "Verdicts"), items);
}

fn integrity(page: &mut DetailPage, app: &App) {
    let tally = |level| Some(badges::check(page.theme, level, app.open.checks.as_ref()?.tally(level)?));
    let mut items: Vec<_> =
        [Level::Error, Level::Warning, Level::Unevaluated].into_iter().filter_map(tally).collect();
    items.push(page.theme.span(
        "muted",
        match items.is_empty() {
            true => checks::empty_report_text(app).into(),
            false => format!("({} lists them)", app.how_to_run(Action::Show(View::Checks))),
        },
    ));
    page.items(LABEL_WIDTH, label(page, "Checks"), items);
}

fn facts(app: &App) -> Outline {
    let mut outline = Outline::default();
    outline.field("Phase", phase(app).map(|(_, words)| words).concat());
    outline.field("Directory", text::path(&app.open.run.location.path));
    outline.field(
        "Target",
        app.open.target.as_ref().map_or_else(ToString::to_string, |target| text::path(&target.root)),
    );
    if let Some(metadata) = app.open.run.metadata() {
        outline.optional("Source", Some(metadata.source.stated.clone()).filter(|stated| !stated.is_blank()));
        outline.optional("Profile", metadata.profile.as_ref().map(ToString::to_string));
        outline.list("Scope", &metadata.scope);
        outline::extras(&mut outline, &metadata.extras);
    }
    outline
}

fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    let Key::News(serial) = key else { return None };
    app.open.news(*serial).map(|item| {
        let time = app.setup.time_zone.to_datetime(item.at.try_into().unwrap_or_default());
        let words = match item.news.kind {
            NewsKind::Phase | NewsKind::Ended => theme.span("heading", &item.news.text),
            NewsKind::Stalled | NewsKind::Limit | NewsKind::Warning => theme.span("warning", &item.news.text),
            NewsKind::Unit(status) => badges::unit(theme, status, &item.news.text),
            NewsKind::Record(kind) => badges::verdict(theme, kind, &item.news.text),
            NewsKind::Other => item.news.text.clone().into(),
        };
        (vec![theme.span("muted", time.strftime("%H:%M:%S ").to_string())], vec![words])
    })
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::News(serial), None) => words(app.open.news(*serial).map(|item| &item.news.text)),
        _ => Vec::new(),
    }
}

fn selected_news(app: &App) -> Option<&News> {
    let Key::News(serial) = app.selected()? else { return None };
    Some(&app.open.news(*serial)?.news)
}

fn perform(app: &mut App, action: Action) -> bool {
    match (action, app.nav.focus) {
        (Action::Open, Focus::Detail) => app.nav.focus = Focus::List,
        (Action::Open, Focus::List) => app.perform(Action::Related),
        _ => return false,
    }
    true
}

fn copy(app: &App) -> Option<String> {
    Some(match selected_news(app).filter(|_| app.nav.focus == Focus::List) {
        Some(news) => news.text.clone(),
        None if app.nav.raw => facts(app).plain(),
        None => {
            let (run, all) = (&app.open.run, app.all_findings());
            let tally = run.findings().and(Tally::of(&all));
            let standings = outline::standings(tally.as_ref(), app.open.earlier.since.as_ref(), &[]);
            format!("{}\n{}", run.name(), outline::status(run, &app.open.decisions).then(standings).plain())
        }
    })
}
