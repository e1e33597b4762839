//! What changed between two runs of a repository.

use std::sync::Arc;

use strum::IntoEnumIterator;

use super::View;
use super::common::unit_key;
use super::definition::{Definition, OtherRuns, Tab};
use crate::audit::compare::{Change, Comparison};
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::FINDINGS;
use crate::audit::run::ledger::Unit;
use crate::audit::run::locate::Location;
use crate::base::outline::Outline;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::event::Effect;
use crate::deck::list::{Group, Key, List, under};
use crate::deck::widgets::detail_page::DetailPage;
use crate::review::outline;

pub const VIEW: Definition = Definition {
    tab: Tab::Under(View::Runs),
    scopes: &["runs"],
    banner,
    title,
    groups,
    filter_example: "words, or change:new,promoted severity:high",
    source_file: Some(FINDINGS),
    other_runs: Some(OtherRuns {
        record: |app, fingerprint| app.views.comparison.as_ref()?.latest(fingerprint),
        unit,
        history,
    }),
    on_reload,
    ..Definition::DEFAULT
};

pub fn start(app: &mut App, old: Location, new: Location) {
    app.effects.push(Effect::Compare { old, new });
    app.views.comparison = None;
    *app.nav.list_of(View::Compare) = List::default();
    app.enter(View::Compare);
}

pub fn finished(app: &mut App, comparison: anyhow::Result<Arc<Comparison>>) {
    match comparison {
        Ok(comparison) => {
            app.views.comparison = Some(comparison);
            app.rebuild_list();
        }
        Err(error) => {
            if app.nav.view == View::Compare && app.views.comparison.is_none() {
                app.return_to_previous();
            }
            app.notify_result(Err(error));
        }
    }
}

fn on_reload(app: &mut App) {
    if let Some(it) = &app.views.comparison {
        app.effects.push(Effect::Compare { old: it.old.location.clone(), new: it.new.location.clone() });
    }
}

fn banner(page: &mut DetailPage, app: &App) {
    app.views.comparison.iter().flat_map(|it| it.caveats()).for_each(|caveat| page.warning(caveat));
}

fn title(app: &App) -> String {
    let Some(comparison) = &app.views.comparison else { return "Reading".into() };
    format!("{} → {}", comparison.old.name(), comparison.new.directory_name())
}

fn groups(app: &App) -> Vec<Group> {
    let Some(comparison) = &app.views.comparison else { return Vec::new() };
    let changes = Change::iter()
        .map(|change| under(change.label(), comparison.having(change).cloned().map(Key::Record)));
    let coverage =
        [("coverage won", comparison.coverage_won()), ("coverage lost", comparison.coverage_lost())];
    changes
        .chain(coverage.map(|(heading, units)| under(heading, units.into_iter().flatten().map(unit_key))))
        .collect()
}

fn unit<'a>(app: &'a App, id: &UntrustedText) -> Option<&'a Unit> {
    let comparison = app.views.comparison.as_ref()?;
    comparison.new.unit(id).or_else(|| comparison.old.unit(id))
}

fn history(app: &App, fingerprint: &UntrustedText) -> Outline {
    let mut outline = Outline::default();
    let Some(comparison) = &app.views.comparison else { return outline };
    for run in [&comparison.old, &comparison.new] {
        outline.field(
            run.directory_name(),
            run.record(fingerprint).map_or("no record".into(), Finding::verdict_label),
        );
    }
    outline.then(outline::change(comparison, fingerprint))
}
