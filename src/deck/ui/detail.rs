//! The detail panel: everything about the selection.

use ratatui::layout::Rect;

use super::detail_page::{DetailPage, Page};
use super::{Canvas, badges, document, overview, panels, results, sandbox, source, split_top, subagents};
use crate::agent::usage;
use crate::audit::run::agents::Agent;
use crate::audit::run::catalogue::Listing;
use crate::audit::validate::Report;
use crate::base::outline::Outline;
use crate::base::text::{self, UntrustedText};
use crate::deck::action::Action;
use crate::deck::app::list::Key;
use crate::deck::app::mouse::{Extent, Spot};
use crate::deck::app::view::View;
use crate::deck::app::{App, checks};
use crate::review::outline::{self};

/// A file is laid out only as far as it is being read. Its last lines so far are never in view.
const MIN_LAID_OUT: usize = 600;
const MARGIN: usize = 20;

/// The last page that was laid out. Scrolling a long one must not wrap it again.
#[derive(Default)]
pub struct Cache {
    of: Option<(Option<Key>, u64, bool, u16)>,
    page: Page,
}

pub fn title(app: &App) -> String {
    let title = match app.list().selected() {
        _ if app.view == View::Overview => "Overview".into(),
        Some(Key::Record(name) | Key::Agent(name)) => name.to_string(),
        Some(Key::Unit(_)) => "Unit".into(),
        Some(Key::Subagent(id)) => app.subagent(id).map_or(id, |agent| agent.name()).to_string(),
        Some(Key::Totals) => "Usage".into(),
        Some(Key::Unwrapped) => "Shell calls".into(),
        Some(Key::Check(_)) => "Check".into(),
        Some(Key::File(path)) => text::path(path),
        Some(Key::Run(_)) => "Run".into(),
        Some(Key::Proof) => "Proof".into(),
        Some(Key::Receipt(id)) => format!("Receipt {id}"),
        Some(Key::Pane(id)) => app.pane(*id).map(|pane| sandbox::pane_title(app, pane)).unwrap_or_default(),
        Some(Key::MapRow(row)) => {
            app.map.columns.get(app.map.column()).map(|class| format!("{row}: {class}")).unwrap_or_default()
        }
        Some(Key::Step(index)) => source::title(app, *index),
        Some(Key::Group(_) | Key::News(_)) | None => "Detail".into(),
    };
    if app.raw { format!("raw · {title}") } else { title }
}

pub fn draw(canvas: &mut Canvas, area: Rect, cache: &mut Cache) {
    let app = canvas.app;
    canvas.geometry.detail = area;
    if area.is_empty() {
        return;
    }
    let selected = app.list().selected();
    let revision = if matches!(selected, Some(Key::File(_) | Key::Receipt(_))) {
        app.viewer.revision
    } else {
        app.revision
    };
    // The Overview and a run's age follow the clock.
    let of = (!matches!(app.view, View::Overview | View::Runs))
        .then(|| (selected.cloned(), revision, app.raw, area.width));
    let reach = app.scroll().unwrap_or(0).saturating_add(usize::from(area.height) + MARGIN);
    if of.is_none() || of != cache.of || (cache.page.is_partial && cache.page.lines.len() < reach) {
        let mut page = DetailPage::new(area.width, canvas.theme);
        if matches!(selected, Some(Key::File(_))) {
            page.wanted = reach.saturating_mul(2).max(MIN_LAID_OUT);
        }
        match selected {
            _ if app.view == View::Overview => overview::summary(&mut page, app, area.height > 20),
            Some(key) => compose(&mut page, app, key),
            None if app.view == View::Checks => what_was_checked(&mut page, app),
            None => {}
        }
        *cache = Cache { of, page: page.finish() };
    }
    show(canvas, area, &cache.page);
}

fn show(canvas: &mut Canvas, area: Rect, page: &Page) {
    let pinned = if page.pinned <= usize::from(area.height / 2) { page.pinned } else { 0 };
    let (top, rest) = split_top(area, pinned as u16);
    let (lines, height) = (&page.lines[pinned..], usize::from(rest.height));
    let last = lines.len().saturating_sub(height);
    let anchored = page.anchor.map_or(0, |anchor| anchor.saturating_sub(pinned + height / 2));
    let scroll = canvas.app.scroll().unwrap_or(anchored).min(last);
    canvas.lines(top, &page.lines);
    canvas.lines(rest, &lines[scroll..]);
    panels::scrollbar(canvas, area.right() + 1, rest, scroll..scroll + height, lines.len());
    for (row, line) in rest.rows().zip(pinned + scroll..) {
        if let Some((_, key)) = page.links.iter().find(|(lines, _)| lines.contains(&line)) {
            canvas.spot(row, Spot::Link(key.clone()));
        }
    }
    canvas.geometry.detail_extent =
        Some(Extent { scroll, last: if page.is_partial { usize::MAX } else { last } });
}

fn what_was_checked(page: &mut DetailPage, app: &App) {
    let Some(report) = app.checks.as_ref().map(|checks| &checks.report) else { return };
    report.standings(&app.run).for_each(|line| page.text(line));
    if report.is_provisional {
        page.styled("muted", Report::PROVISO);
    }
}

fn compose(page: &mut DetailPage, app: &App, key: &Key) {
    match key {
        Key::Record(fingerprint) => match app.record(fingerprint) {
            Some((found, _)) if app.raw => page.code("", found.excerpt.json().raw()),
            Some((found, _)) => results::record(page, app, found),
            None => results::candidate(page, app, fingerprint),
        },
        Key::Unit(id) => app.unit(id).into_iter().for_each(|found| results::unit(page, app, found)),
        Key::Agent(id) => app.run.agent(id).into_iter().for_each(|found| agent(page, app, found)),
        Key::Subagent(id) => {
            if let Some((account, agent)) = app.account().zip(app.subagent(id)) {
                page.outline(&usage::outline::subagent(account, agent, &app.run, &app.clock()));
            }
        }
        Key::Totals => subagents::totals(page, app),
        Key::Unwrapped => app
            .account()
            .into_iter()
            .for_each(|it| page.outline(&usage::outline::unwrapped(it, &app.clock()))),
        Key::Check(key) => app.check(key).into_iter().for_each(|item| page.outline(&checks::outline(item))),
        Key::File(path) => document::compose(
            page,
            app,
            app.run.inventory().file(path).is_some_and(|file| file.is_markdown()),
        ),
        Key::Receipt(_) => document::compose(page, app, false),
        Key::Proof => sandbox::proof(page, app),
        Key::Step(index) => source::compose(page, app, *index),
        Key::Run(path) => app.listing(path).into_iter().for_each(|listing| run(page, app, listing)),
        Key::MapRow(_) => return cell(page, app),
        Key::Group(_) => page.styled("muted", format!("Folded. {} unfolds it.", app.way_to(Action::Fold))),
        Key::News(_) | Key::Pane(_) => {}
    }
    page.links(&format!("Related ({})", app.way_to(Action::Related)), app.links());
}

fn cell(page: &mut DetailPage, app: &App) {
    let units = app.selected_cell();
    if units.is_empty() {
        page.styled("muted", "No unit is here: the run planned none, or the filter hides them.");
    }
    for unit in units {
        let (status, start) = (unit.status(), page.lines.len());
        let badge =
            badges::unit(page.theme, status, format!("{} {:15}", badges::unit_glyph(status), status.label()));
        let results =
            unit.work.fingerprints.iter().map(|it| app.run.record(it).map_or(it, |record| &record.title));
        page.spans(17, [badge, page.theme.span("link", unit.name())]);
        page.link_from(start, Key::Unit(unit.id.clone()));
        for remark in results.chain(&unit.work.unresolved) {
            page.spans(17, [page.theme.span("muted", format!("{:17}{remark}", ""))]);
        }
    }
}

fn agent(page: &mut DetailPage, app: &App, agent: &Agent) {
    let units = || {
        agent
            .units
            .iter()
            .filter_map(|(index, involvement)| Some((app.run.units().get(*index)?, involvement)))
    };
    let mut outline = Outline::default();
    outline.field("Role", format!("{} (guessed from its id and the ledger)", agent.role));
    outline.list("Wave", &agent.waves.iter().map(|wave| wave.to_string().into()).collect::<Vec<_>>());
    outline.optional("Now", agent.is_working.then_some("working"));
    outline.optional("Directory", (!agent.has_folder).then_some("none under agents/"));
    for subagent in app.subagents_named(&agent.id) {
        let spend = subagent.spend.map(|it| format!(", {} tokens, {}", it.tokens_label(), it.cost_label()));
        outline.field("Subagent", format!("{}{}", app.state_of(subagent), spend.unwrap_or_default()));
    }
    outline.section("Units", |section| {
        for (unit, involvement) in units() {
            let own = unit
                .all_work()
                .flat_map(|work| &work.checks)
                .filter(|check| check.agent.as_ref() == Some(&agent.id));
            let results: Vec<_> =
                own.filter_map(|check| check.result.as_ref()).map(UntrustedText::raw).collect();
            section.item(
                format!("{involvement} {} ({})", unit.name(), unit.status().label()),
                results.join("\n"),
            );
        }
    });
    page.outline(&outline);
}

fn run(page: &mut DetailPage, app: &App, listing: &Listing) {
    page.styled("title", format!("{}/{}", listing.status.run.repo, listing.folder_name));
    let mut outline = outline::counts(&listing.status, &listing.state_label);
    outline.optional("Commit", listing.status.run.commit.as_ref().map(|commit| commit.short()));
    let age = listing.last_change.map(|at| match app.now.duration_since(at).unwrap_or_default() {
        age if age.as_secs() < 60 => "under a minute".into(),
        age => text::age(age),
    });
    outline.optional("Changed", age.map(|age| format!("{age} ago")));
    outline.field("Directory", text::path(&listing.location.path));
    page.outline(&outline);
}
