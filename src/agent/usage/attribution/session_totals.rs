//! The tokens that are only in Claude Code's totals for a session, such as those of its title.

use std::collections::BTreeMap;

use super::membership::Membership;
use crate::agent::transcript::log::SpanId;
use crate::agent::transcript::tally::{Counts, Model};
use crate::agent::usage::model_name;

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
pub fn remainders(membership: &Membership, logs: &[u32]) -> Vec<Remainder> {
    let participants = &membership.participants;
    let mut latest = BTreeMap::<usize, u32>::new();
    for log in logs.iter().filter(|log| {
        participants.is_conversation(**log) && !participants.log(**log).session_totals.is_empty()
    }) {
        let known = latest.entry(participants.participant_of(*log)).or_insert(*log);
        if participants.log(*log).now > participants.log(*known).now {
            *known = *log;
        }
    }
    let mut recorded =
        BTreeMap::from_iter(latest.keys().map(|participant| (*participant, Recorded::default())));
    if !recorded.is_empty() {
        add_responses(membership, &mut recorded);
    }
    let remainder = |(participant, recorded): (usize, Recorded)| {
        let (log, is_shared) = (latest[&participant], recorded.is_shared);
        let span = participants.spans(log).map(|it| it.0).rfind(|span| membership.is_ours(*span))?;
        let by_model = subtract(membership, &participants.log(log).session_totals, recorded);
        (!by_model.is_empty()).then_some(Remainder { span, by_model, is_shared })
    };
    recorded.into_iter().filter_map(remainder).collect()
}

fn add_responses(membership: &Membership, sessions: &mut BTreeMap<usize, Recorded>) {
    let (participants, tally) = (&membership.participants, &membership.participants.transcripts.tally);
    for (id, group) in tally.groups() {
        let root_spans = tally.members(id).filter_map(|(span, _)| membership.root_span(span));
        let mut is_ours_by_session = BTreeMap::<usize, bool>::new();
        root_spans.for_each(|it| {
            *is_ours_by_session.entry(participants.participant_of(it.log)).or_default() |=
                membership.is_ours(it)
        });
        for (participant, is_ours) in is_ours_by_session {
            let Some(session) = sessions.get_mut(&participant) else { continue };
            for (model, mut sum) in group.sums.iter().copied().filter(|it| it.1.responses > 0) {
                let counts = session.by_model.entry(plain_name(membership, model)).or_default();
                add(counts, &mut sum.counts);
                session.is_shared |= !is_ours;
                session.is_incomplete |= sum.unfinished > 0;
            }
        }
    }
    for (log, _) in participants.logs() {
        for (span, _) in participants.spans(log).filter(|(_, span)| span.unrecorded > 0) {
            let session = membership
                .root_span(span)
                .and_then(|root_span| sessions.get_mut(&participants.participant_of(root_span.log)));
            session.into_iter().for_each(|session| session.is_incomplete = true);
        }
    }
}

fn subtract(
    membership: &Membership,
    totals: &[(Model, Counts)],
    mut recorded: Recorded,
) -> Vec<(Model, Counts)> {
    // Totals and responses may name a model differently, so the remainder over all models limits each model's.
    let mut left = Counts::default();
    totals.iter().copied().for_each(|(_, mut total)| add(&mut left, &mut total));
    recorded.by_model.values().copied().for_each(|mut counts| cancel(&mut left, &mut counts));
    // For a reply that was cut off, the totals hold an estimate of its output.
    if recorded.is_incomplete {
        left.tokens.output = 0;
    }
    let remainder = |(model, mut total): (Model, Counts)| {
        cancel(&mut total, recorded.by_model.entry(plain_name(membership, model)).or_default());
        for (count, left) in total.each().into_iter().zip(left.each()) {
            *count = (*count).min(*left);
            *left -= *count;
        }
        total.cache_write_1h = total.cache_write_1h.min(total.tokens.cache_write);
        (total.tokens.total() > 0).then_some((model, total))
    };
    totals.iter().copied().filter_map(remainder).collect()
}

fn plain_name(membership: &Membership, model: Model) -> String {
    model_name::plain(
        membership.participants.transcripts.tally.model_name(model).map_or("", |name| name.raw()),
    )
}

fn add(sum: &mut Counts, part: &mut Counts) {
    sum.each().into_iter().zip(part.each()).for_each(|(sum, part)| *sum = sum.saturating_add(*part));
}

/// Subtracts the smaller of each count from both.
fn cancel(one: &mut Counts, other: &mut Counts) {
    for (one, other) in one.each().into_iter().zip(other.each()) {
        let common = (*one).min(*other);
        (*one, *other) = (*one - common, *other - common);
    }
}
