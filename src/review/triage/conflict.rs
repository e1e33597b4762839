//! Decisions that were made without knowledge of each other, and which of them counts.

use std::collections::{HashMap, HashSet};

use super::entry::{Act, Entry, EntryId, State};

/// The decisions of one record that no later decision has replaced, oldest first.
///
/// There is more than one only after histories were merged. `entries` are in the store's order.
pub fn current(entries: &[Entry]) -> Vec<&Entry> {
    let undone: HashSet<&EntryId> = entries.iter().filter_map(|entry| entry.act.undoes()).collect();
    let mut replaced = HashSet::<&EntryId>::new();
    // For each state, who set it later without saying what they replaced, as format 1 did.
    let mut later = HashMap::<State, HashSet<&crate::base::text::UntrustedText>>::new();
    let mut current = Vec::new();
    for entry in entries.iter().rev() {
        let Act::Decide { state, replaces, .. } = &entry.act else { continue };
        let is_replaced = replaced.contains(&entry.id)
            || later.iter().any(|(newer, who)| who.contains(&entry.who) || !disagree_on_fact(*newer, *state));
        if undone.contains(&entry.id) && !is_replaced {
            continue;
        }
        // Whatever a replaced decision had replaced stays so, even if that decision was undone.
        replaced.extend(replaces.iter().flatten());
        if replaces.is_none() && !undone.contains(&entry.id) {
            later.entry(*state).or_default().insert(&entry.who);
        }
        if !is_replaced {
            current.push(entry);
        }
    }
    current.reverse();
    current
}

/// One says that the finding is real, and the other that it is not.
fn disagree_on_fact(one: State, other: State) -> bool {
    let is_real = |state| matches!(state, State::Reproduced | State::Accepted);
    (one == State::Refuted && is_real(other)) || (other == State::Refuted && is_real(one))
}

/// Ranks a conclusion by how much work it leaves to do. `None` for a state that concludes nothing.
fn strictness(state: State) -> Option<u8> {
    match state {
        State::Open | State::Investigating | State::AskOwner => None,
        State::Refuted => Some(0),
        State::Fixed => Some(1),
        State::Accepted => Some(2),
        State::Reproduced => Some(3),
    }
}

/// Those of the `current` decisions that contradict each other, oldest first. Empty if none do.
pub fn opposed<'a>(current: &[&'a Entry]) -> Vec<&'a Entry> {
    let is_conclusion = |entry: &&Entry| entry.act.state().and_then(strictness).is_some();
    let conclusions: Vec<&Entry> = current.iter().copied().filter(is_conclusion).collect();
    let states: HashSet<State> = conclusions.iter().filter_map(|entry| entry.act.state()).collect();
    // "Accepted" and "fixed" agree that it was real and needs no more work.
    let is_conflict =
        states.len() > 1 && (states.contains(&State::Reproduced) || states.contains(&State::Refuted));
    if is_conflict { conclusions } else { Vec::new() }
}

/// The decision that counts: in a conflict the stricter side, else a `reproduced` that nothing has replaced, else
/// the latest.
pub fn prevailing<'a>(current: &[&'a Entry]) -> Option<&'a Entry> {
    let strictest = opposed(current).into_iter().max_by_key(|entry| entry.act.state().and_then(strictness));
    let reproduced = || current.iter().copied().rfind(|entry| entry.act.state() == Some(State::Reproduced));
    strictest.or_else(reproduced).or(current.last().copied())
}
