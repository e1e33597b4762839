//! What several views share. These functions are the defaults of a view, for rows that are records or units.

pub mod file_content;
pub mod record;
pub mod spending;

use anyhow::bail;

use super::definition::RowText;
use crate::audit::run::findings::{Citation, Finding};
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::audit::run::ledger::Unit;
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::event::Effect;
use crate::deck::config::theme::Theme;
use crate::deck::list::Key;
use crate::deck::widgets::badges;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::filter::{Field, Values, words};
use crate::review::outline::Payloads;
use crate::review::{filter, outline};

pub fn record_key(record: &Finding) -> Key {
    Key::Record(record.fingerprint.clone())
}

pub fn unit_key(unit: &Unit) -> Key {
    Key::Unit(unit.id.clone())
}

pub fn by_wave(wave: Option<u32>) -> (u32, String) {
    wave.map_or((u32::MAX, "no wave".into()), |wave| (wave, format!("wave {wave}")))
}

/// A list's title, with the number of rows where that is known.
pub fn counted(app: &App, name: &str, is_known: bool) -> String {
    if is_known { format!("{name} {}", app.list().total) } else { name.into() }
}

/// Why a list made from the ledger is empty: it cannot be read, or else `otherwise`.
pub fn empty_ledger(app: &App, otherwise: &str) -> String {
    match app.open.run.ledger() {
        None => format!("Unknown: {}.", app.open.run.why_no(LEDGER)),
        Some(_) => otherwise.into(),
    }
}

/// The same for the findings.
pub fn empty_findings(app: &App, otherwise: &str) -> String {
    match app.open.run.findings() {
        None => format!("Unknown: {}. The skill writes it in phase 4.", app.open.run.why_no(FINDINGS)),
        Some(_) => otherwise.into(),
    }
}

pub fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    match key {
        Key::Record(fingerprint) => Some(record::row(app, theme, fingerprint)),
        Key::Unit(id) => app.unit(id).map(|unit| {
            let status = format!("{} {}", badges::unit_glyph(unit.status()), unit.status().label());
            (column(badges::unit(theme, unit.status(), status), 16), vec![unit.name().into()])
        }),
        _ => None,
    }
}

pub fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Record(fingerprint), Some(Field::Change)) => {
            words(app.views.comparison.iter().filter_map(|comparison| comparison.changes.get(fingerprint)))
        }
        (Key::Record(fingerprint), _) => match (app.record(fingerprint), field) {
            (Some((record, run)), _) => filter::record_values(record, run, &app.open.decisions, field),
            (None, Some(Field::Verdict)) => words(["candidate"]),
            (None, None | Some(Field::Fingerprint | Field::Title)) => words([fingerprint]),
            (None, _) => app
                .open
                .run
                .producers(fingerprint)
                .into_iter()
                .flat_map(|it| filter::unit_values(it, field))
                .collect(),
        },
        (Key::Unit(id), _) => app.unit(id).map(|unit| filter::unit_values(unit, field)).unwrap_or_default(),
        _ => Vec::new(),
    }
}

pub fn detail_title(_: &App, key: &Key) -> Option<String> {
    match key {
        Key::Record(fingerprint) => Some(fingerprint.to_string()),
        Key::Unit(_) => Some("Unit".into()),
        _ => None,
    }
}

pub fn detail(page: &mut DetailPage, app: &App, key: &Key) {
    match key {
        Key::Record(fingerprint) => match app.record(fingerprint) {
            Some((found, _)) if app.nav.raw => page.code("", found.excerpt.json().raw()),
            Some((found, _)) => record::detail(page, app, found),
            None => record::candidate(page, app, fingerprint),
        },
        Key::Unit(id) => app.unit(id).into_iter().for_each(|found| record::unit(page, app, found)),
        _ => {}
    }
}

pub fn selected_record(app: &App) -> Option<&Finding> {
    match app.selected()? {
        Key::Record(fingerprint) if app.shows_marks() => app.open.own_record(fingerprint),
        _ => None,
    }
}

pub fn links(app: &App) -> Vec<Key> {
    let run = &*app.open.run;
    match app.selected() {
        Some(key @ (Key::Record(_) | Key::Unit(_))) if app.view().other_runs.is_some() => vec![key.clone()],
        Some(Key::Record(fingerprint)) => {
            let units = run.producers(fingerprint);
            let people = units.iter().flat_map(|unit| agents_and_artifacts(unit));
            units
                .iter()
                .map(|unit| Key::Unit(unit.id.clone()))
                .chain(people)
                .chain(app.open.decisions.receipts_of(fingerprint).map(|it| Key::Receipt(it.id.clone())))
                .collect()
        }
        Some(Key::Unit(id)) => run
            .unit(id)
            .map(|unit| results(unit).chain(agents_and_artifacts(unit)).collect())
            .unwrap_or_default(),
        _ => Vec::new(),
    }
}

pub fn results(unit: &Unit) -> impl Iterator<Item = Key> {
    unit.all_work().flat_map(|work| &work.fingerprints).cloned().map(Key::Record)
}

pub fn artifacts(unit: &Unit) -> impl Iterator<Item = &UntrustedText> {
    unit.all_work().flat_map(|work| &work.checks).filter_map(|check| check.artifact.as_ref())
}

fn agents_and_artifacts(unit: &Unit) -> impl Iterator<Item = Key> {
    let agents = unit.all_work().flat_map(|work| work.agents()).cloned().map(Key::Agent);
    agents.chain(artifacts(unit).map(|artifact| Key::File(artifact.raw().into())))
}

/// Copies the thing itself rather than the screen, with hidden characters spelled out as they are there.
pub fn copy(app: &App) -> Option<String> {
    let record = |fingerprint: &UntrustedText| match app.record(fingerprint) {
        Some((record, _)) if app.nav.raw => text::inert_json(record.excerpt.json().raw()),
        Some((record, _)) => format!(
            "{}\n{}",
            record.title,
            outline::record(record, &app.open.decisions, Payloads::Shown).plain()
        ),
        None => fingerprint.to_string(),
    };
    match app.selected()? {
        Key::Record(_) if app.shows_marks() && !app.nav.marks.is_empty() => {
            Some(app.nav.marks.iter().map(record).collect::<Vec<_>>().join("\n"))
        }
        Key::Record(fingerprint) => Some(record(fingerprint)),
        Key::Unit(id) => Some(unit_text(app, app.unit(id)?)),
        _ => None,
    }
}

pub fn unit_text(app: &App, unit: &Unit) -> String {
    match app.nav.raw {
        true => text::inert_json(unit.excerpt.json().raw()),
        false => format!("{}\n{}", unit.name(), outline::unit(unit).plain()),
    }
}

pub fn edit(app: &App) -> anyhow::Result<Effect> {
    match (app.selected(), app.current_record()) {
        (Some(Key::Unit(id)), _) if app.view().other_runs.is_none() => {
            let file = app.open.run.unit(id).and_then(|unit| unit.starting_paths.first().cloned());
            edit_source(app, Some(&Citation { file, ..Citation::default() }))
        }
        (_, Some(record)) if app.nav.raw => {
            Ok(Effect::EditRunFile { path: FINDINGS.into(), line: record.excerpt.line().try_into().ok() })
        }
        (_, Some(record)) => edit_source(app, record.place()),
        (_, None) => bail!("select a record, a unit or a file first"),
    }
}

pub fn edit_source(app: &App, citation: Option<&Citation>) -> anyhow::Result<Effect> {
    let Some(Citation { file: Some(file), line, .. }) = citation else { bail!("no file is cited") };
    match &app.open.target {
        Ok(_) => Ok(Effect::EditSource { file: file.clone(), line: *line }),
        Err(why) => bail!("{why}"),
    }
}
