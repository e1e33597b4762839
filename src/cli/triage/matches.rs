//! `triage matches` and `triage match`: findings that a later run gave another fingerprint.

use anyhow::{Context, Result};
use serde::Serialize;

use super::{known_decisions, store};
use crate::audit::run::Run;
use crate::base::text::{self, UntrustedText};
use crate::cli::output;
use crate::review::outline;
use crate::review::session::{Session, find_among, find_record};
use crate::review::standing::Match;
use crate::review::triage::entry::Act;

pub fn list(session: &Session, run: &Run, json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Body {
        matches: Vec<Match>,
    }
    let decisions = known_decisions(session, run)?;
    let earlier = session.earlier(run, &decisions);
    let matches = earlier.suggested_matches(run, &decisions);
    if json {
        return Ok(output::json(&Body { matches })?);
    }
    for suggested in &matches {
        let both = outline::suggested_match(suggested, run, &decisions, &earlier);
        output::line(format_args!("{}\n{} ", suggested.fingerprint, both.plain()))?;
    }
    Ok(output::line(match matches.len() {
        0 => "No new record looks like one that only an earlier run has.",
        _ => "These are guesses. `triage match FINGERPRINT` confirms one, and with --no denies it.",
    })?)
}

pub fn answer(session: &Session, run: &Run, typed: &str, other: Option<&str>, is_same: bool) -> Result<()> {
    let decisions = known_decisions(session, run)?;
    let (record, runs) = (find_record(run, &decisions, typed)?, session.earlier(run, &decisions));
    let known = || runs.fingerprints().chain(decisions.by_fingerprint.keys());
    let earlier: UntrustedText = match other {
        Some(other) => find_among(run, known(), other)?
            .with_context(|| text::unknown("earlier fingerprint", other, known().map(UntrustedText::raw)))?,
        None => {
            let mut matches = runs.suggested_matches(run, &decisions).into_iter();
            let suggested = matches.find(|it| it.fingerprint == record.fingerprint).map(|it| it.earlier);
            suggested.with_context(|| {
                format!("no match is suggested for {}; name one with --earlier", record.fingerprint)
            })?
        }
    };
    let act = match is_same {
        true => session.confirm_match((run, &decisions), record, &earlier, &mut session.cited_code(run))?,
        false => Act::Match { earlier, basis: None },
    };
    store(session, run, &decisions, &record.fingerprint, vec![act])
}
