//! The Overview's summary, and the parts of it that other views repeat.

use ratatui::text::Span;

use super::badges::{self, UNIT_ORDER};
use super::detail_page::DetailPage;
use crate::agent::usage;
use crate::audit::run::Run;
use crate::audit::run::findings::VerdictKind;
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::audit::run::ledger::UnitStatus;
use crate::audit::run::metadata::RunState;
use crate::audit::run::status::{Status, UnitCounts};
use crate::audit::validate::{Level, Standing};
use crate::base::outline::Outline;
use crate::base::text::{self, count};
use crate::deck::action::Action;
use crate::deck::app::App;
use crate::review::outline::{self};

const LABEL_WIDTH: u16 = 11;

fn label(page: &DetailPage, label: &str) -> Vec<Span<'static>> {
    vec![page.theme.span("label", format!("{label:width$}", width = LABEL_WIDTH.into()))]
}

pub fn field(page: &mut DetailPage, name: &str, spans: impl IntoIterator<Item = Span<'static>>) {
    page.spans(LABEL_WIDTH, label(page, name).into_iter().chain(spans));
}

/// `is_roomy` spaces the sections out.
pub fn summary(page: &mut DetailPage, app: &App, is_roomy: bool) {
    let (run, theme, status) = (&*app.run, page.theme, Status::of(&app.run));
    let gap = |page: &mut DetailPage| is_roomy.then(|| page.blank());
    warnings(app).into_iter().for_each(|warning| page.warning(warning));
    gap(page);
    let inference = app.phase();
    let phase = format!("{} of 6, {}", inference.phase as u8, inference.phase);
    field(
        page,
        "Phase",
        [theme.span("title", phase), theme.span("muted", format!(" (inferred: {})", inference.basis))],
    );
    gap(page);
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
    findings(page, run, &status);
    outline::leads(run, &app.decisions).into_iter().for_each(|leads| field(page, "Leads", [leads.into()]));
    integrity(page, app);
    gap(page);
    super::spending::summary(page, app);
    page.outline(&facts(app));
}

fn warnings(app: &App) -> Vec<String> {
    let run = &app.run;
    let mut warnings =
        Vec::from_iter(app.usage.iter().flat_map(|it| usage::outline::warnings(it, &app.clock())));
    warnings.extend(app.stalled_for().filter(|_| app.limit().is_none()).map(|quiet| {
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
    warnings.extend(app.decisions.unavailable.iter().map(|why| format!("Decisions are unknown: {why}")));
    warnings.extend(app.decisions.repository.questions().map(|question| capitalized(&question)));
    let conflicts =
        run.records().iter().filter(|record| app.decisions.of(&record.fingerprint).is_in_conflict()).count();
    warnings.extend((conflicts > 0).then(|| {
        format!(
            "{} between people's decisions; the filter is:conflict finds them.",
            count(conflicts, "conflict")
        )
    }));
    let carried = app.decisions.carried.len();
    warnings.extend((carried > 0).then(|| {
        let findings = count(carried, "reproduced finding");
        format!("{findings} from earlier runs that this run did not recheck; they head Findings.")
    }));
    let stale =
        run.records().iter().filter(|record| app.decisions.of(&record.fingerprint).is_stale()).count();
    warnings.extend((stale > 0).then(|| {
        format!("{} to make again; the filter is:stale finds them.", count(stale, "stale decision"))
    }));
    warnings.extend(app.offered_run.iter().map(|offered| {
        format!(
            "A new run has appeared at {}; {} switches to it.",
            text::path(&offered.path),
            app.way_to(Action::SwitchRun)
        )
    }));
    warnings
        .extend(app.polling.iter().map(|why| format!("Polling for changes, since file events fail: {why}")));
    warnings.extend(app.decisions.unreadable_receipts.iter().map(ToString::to_string));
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
    page.items(LABEL_WIDTH, label(page, "Findings"), items);
    let severities = status.severities.iter().flatten().rev().filter(|(_, count)| **count > 0);
    let severities: Vec<_> = severities
        .map(|(level, count)| badges::severity(theme, *level, format!("{count} {level}")))
        .collect();
    if !severities.is_empty() {
        page.items(LABEL_WIDTH, label(page, "Confirmed"), severities);
    }
}

fn integrity(page: &mut DetailPage, app: &App) {
    let tally = |level| Some(badges::check(page.theme, level, app.checks.as_ref()?.tally(level)?));
    let mut items: Vec<_> =
        [Level::Error, Level::Warning, Level::Unevaluated].into_iter().filter_map(tally).collect();
    items.push(page.theme.span(
        "muted",
        match items.is_empty() {
            true => soundness(app).into(),
            false => format!("({} lists them)", app.way_to(Action::Checks)),
        },
    ));
    page.items(LABEL_WIDTH, label(page, "Checks"), items);
}

/// What it means that the integrity report lists nothing.
pub fn soundness(app: &App) -> &'static str {
    match app.checks.as_ref().map(|checks| &checks.report) {
        None => "checking…",
        Some(report) if report.files.iter().all(|(_, standing)| *standing == Standing::Unwritten) => {
            "nothing to check yet"
        }
        Some(report) if report.is_provisional => "nothing is wrong so far",
        Some(_) => "nothing is wrong",
    }
}

fn facts(app: &App) -> Outline {
    let mut outline = Outline::default();
    outline.heading("Run");
    outline.field("Directory", text::path(&app.run.location.path));
    outline.field(
        "Target",
        app.target.as_ref().map_or_else(ToString::to_string, |target| text::path(&target.root)),
    );
    if let Some(metadata) = app.run.metadata() {
        outline.optional("Source", Some(metadata.source.stated.clone()).filter(|stated| !stated.is_blank()));
        outline.optional("Profile", metadata.profile.as_ref().map(ToString::to_string));
        outline.list("Scope", &metadata.scope);
        outline::extras(&mut outline, &metadata.extras);
    }
    outline
}
