//! The records of all runs of a repository, by the run that first found each.

use super::View;
use super::definition::{Definition, OtherRuns, Tab};
use crate::audit::run::Run;
use crate::audit::run::layout::FINDINGS;
use crate::audit::run::locate::Location;
use crate::base::outline::Outline;
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::event::Effect;
use crate::deck::list::{Group, Key, under};

pub const VIEW: Definition = Definition {
    tab: Tab::Under(View::Runs),
    scopes: &["runs"],
    title,
    groups,
    filter_example: super::findings::VIEW.filter_example,
    source_file: Some(FINDINGS),
    other_runs: Some(OtherRuns {
        record: |app, fingerprint| app.views.union.as_ref()?.latest(fingerprint),
        unit: |app, id| app.open.run.unit(id),
        history,
    }),
    on_reload,
    ..Definition::DEFAULT
};

pub fn start(app: &mut App, location: Location) {
    app.effects.push(Effect::LoadUnion(location));
    app.views.union = None;
    app.enter(View::Union);
}

fn on_reload(app: &mut App) {
    let newest = app.views.union.as_ref().and_then(|union| union.runs.last());
    app.effects.extend(newest.map(|run| Effect::LoadUnion(run.location.clone())));
}

fn title(app: &App) -> String {
    let Some(union) = &app.views.union else { return "Reading".into() };
    format!("{} in {}", text::count(app.list().total, "record"), text::count(union.runs.len(), "run"))
}

fn groups(app: &App) -> Vec<Group> {
    let Some(union) = &app.views.union else { return Vec::new() };
    let added = |(index, run): (usize, &Run)| {
        under(
            format!("first found by {}", run.directory_name()),
            union.added_by(index).cloned().map(Key::Record),
        )
    };
    union.runs.iter().enumerate().map(added).collect()
}

fn history(app: &App, fingerprint: &UntrustedText) -> Outline {
    let mut outline = Outline::default();
    for (record, run) in app.views.union.iter().flat_map(|union| union.sightings(fingerprint)) {
        outline.field(run.directory_name(), record.verdict_label());
    }
    outline
}
