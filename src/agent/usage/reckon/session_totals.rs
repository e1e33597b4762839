//! The tokens that are only in Claude Code's totals for a session, such as those of its title.

use std::collections::BTreeMap;

use super::belonging::Belonging;
use crate::agent::usage::model_name;
use crate::agent::usage::read::log::SpanId;
use crate::agent::usage::read::tally::{Counts, Model};

/// What a session's totals have beyond all its recorded responses.
pub struct Remainder {
    /// The session's last span in the run.
    pub span: SpanId,
    pub by_model: Vec<(Model, Counts)>,
    /// The session also did other work, and nothing says which part is the run's.
    pub is_shared: bool,
}

#[derive(Default)]
struct Recorded {
    by_model: BTreeMap<String, Counts>,
    is_shared: bool,
    is_incomplete: bool,
}

/// `logs` are the run's.
pub fn remainders(belonging: &Belonging, logs: &[u32]) -> Vec<Remainder> {
    let cast = &belonging.cast;
    let mut latest = BTreeMap::<usize, u32>::new();
    for log in
        logs.iter().filter(|log| cast.is_conversation(**log) && !cast.log(**log).session_totals.is_empty())
    {
        let known = latest.entry(cast.actor_of(*log)).or_insert(*log);
        if cast.log(*log).now > cast.log(*known).now {
            *known = *log;
        }
    }
    let mut recorded = BTreeMap::from_iter(latest.keys().map(|actor| (*actor, Recorded::default())));
    if !recorded.is_empty() {
        add_responses(belonging, &mut recorded);
    }
    let remainder = |(actor, recorded): (usize, Recorded)| {
        let (log, is_shared) = (latest[&actor], recorded.is_shared);
        let span = cast.spans(log).map(|it| it.0).rfind(|span| belonging.is_ours(*span))?;
        let by_model = subtract(belonging, &cast.log(log).session_totals, recorded);
        (!by_model.is_empty()).then_some(Remainder { span, by_model, is_shared })
    };
    recorded.into_iter().filter_map(remainder).collect()
}

fn add_responses(belonging: &Belonging, sessions: &mut BTreeMap<usize, Recorded>) {
    let (cast, tally) = (&belonging.cast, &belonging.cast.books.tally);
    for (id, holding) in tally.holdings() {
        let homes = tally.holders(id).filter_map(|(span, _)| belonging.home(span));
        let mut is_ours_by_session = BTreeMap::<usize, bool>::new();
        homes.for_each(|it| {
            *is_ours_by_session.entry(cast.actor_of(it.log)).or_default() |= belonging.is_ours(it)
        });
        for (actor, is_ours) in is_ours_by_session {
            let Some(session) = sessions.get_mut(&actor) else { continue };
            for (model, mut sum) in holding.sums.iter().copied().filter(|it| it.1.responses > 0) {
                let counts = session.by_model.entry(plain_name(belonging, model)).or_default();
                add(counts, &mut sum.counts);
                session.is_shared |= !is_ours;
                session.is_incomplete |= sum.unfinished > 0;
            }
        }
    }
    for (log, _) in cast.logs() {
        for (span, _) in cast.spans(log).filter(|(_, span)| span.unrecorded > 0) {
            let session = belonging.home(span).and_then(|home| sessions.get_mut(&cast.actor_of(home.log)));
            session.into_iter().for_each(|session| session.is_incomplete = true);
        }
    }
}

fn subtract(
    belonging: &Belonging,
    totals: &[(Model, Counts)],
    mut recorded: Recorded,
) -> Vec<(Model, Counts)> {
    // The two may name a model differently, so the remainder over all models limits each model's.
    let mut left = Counts::default();
    totals.iter().copied().for_each(|(_, mut total)| add(&mut left, &mut total));
    recorded.by_model.values().copied().for_each(|mut counts| cancel(&mut left, &mut counts));
    // For a reply that was cut off, the totals hold an estimate of its output.
    if recorded.is_incomplete {
        left.tokens.output = 0;
    }
    let remainder = |(model, mut total): (Model, Counts)| {
        cancel(&mut total, recorded.by_model.entry(plain_name(belonging, model)).or_default());
        for (count, left) in total.each().into_iter().zip(left.each()) {
            *count = (*count).min(*left);
            *left -= *count;
        }
        total.cache_write_1h = total.cache_write_1h.min(total.tokens.cache_write);
        (total.tokens.total() > 0).then_some((model, total))
    };
    totals.iter().copied().filter_map(remainder).collect()
}

fn plain_name(belonging: &Belonging, model: Model) -> String {
    model_name::plain(belonging.cast.books.tally.model_name(model).map_or("", |name| name.raw()))
}

fn add(sum: &mut Counts, part: &mut Counts) {
    sum.each().into_iter().zip(part.each()).for_each(|(sum, part)| *sum = sum.saturating_add(*part));
}

/// Takes from both what they have in common.
fn cancel(one: &mut Counts, other: &mut Counts) {
    for (one, other) in one.each().into_iter().zip(other.each()) {
        let common = (*one).min(*other);
        (*one, *other) = (*one - common, *other - common);
    }
}
