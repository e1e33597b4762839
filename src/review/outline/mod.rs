//! Records and units laid out for people, once: the screen, plain text and Markdown all render these.

mod record;
mod run;
mod standings;
mod unit;

pub use record::{
    blockers, claim, execution, history, plan, rating_and_remedy, record, remarks, standing, substance,
    suggested_match,
};
pub use run::{counts, leads, status};
pub use standings::standings;
pub use unit::{change, unit, unit_checks};

use crate::audit::run::reading::Extra;
use crate::base::outline::Outline;

/// Whether to include working payloads, which a file that is shared would spread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Payloads {
    Shown,
    #[default]
    Withheld,
}

pub fn extras(outline: &mut Outline, extras: &[Extra]) {
    outline.section("Other fields", |section| {
        extras.iter().for_each(|extra| section.field(extra.name.clone(), extra.value.clone()));
    });
}

fn build(fill: impl FnOnce(&mut Outline)) -> Outline {
    let mut outline = Outline::default();
    fill(&mut outline);
    outline
}
