//! Guessing a blocker's kinds from its wording and, where that says little, from the lead's plans.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::BlockerKind;
use super::cues::{CUES, Strength};
use super::wording::{normalize, pattern};
use crate::audit::run::findings::Plan;

const OPENING_BYTES: usize = 30;

static PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| CUES.iter().map(|(_, _, phrases)| pattern(phrases)).collect());

/// "Not installed in the sandbox" names a place, and no missing sandbox.
static SANDBOX_AS_PLACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[r"(in|inside) (the|this) (\w+ ){0,2}sandbox( image)?"]));

/// How much the text says for one kind.
#[derive(Default)]
struct Evidence {
    score: usize,
    strongest: Option<Strength>,
    /// Where the strongest cue starts.
    offset: usize,
}

impl Evidence {
    fn is_explicit(&self) -> bool {
        self.strongest == Some(Strength::Explicit)
    }

    /// A blocker that states two kinds starts with the main one.
    fn opens_the_text(&self) -> bool {
        self.is_explicit() && self.offset < OPENING_BYTES
    }
}

/// Never empty, and the main kind is first.
pub fn kinds(text: &str, plan: &Plan) -> Vec<BlockerKind> {
    let text = normalize(text);
    let mut ranked = Vec::from_iter(evidence(&text));
    ranked.sort_by_key(|(_, it)| (!it.is_explicit(), !it.opens_the_text(), Reverse(it.score), it.offset));
    let main = match ranked.first() {
        Some((kind, evidence)) if evidence.strongest > Some(Strength::Weak) => *kind,
        weak => from_plans(&text, plan, weak.map(|(kind, _)| *kind)),
    };
    let stated = ranked.iter().filter(|(kind, it)| *kind != main && it.is_explicit());
    std::iter::once(main).chain(stated.map(|(kind, _)| *kind)).collect()
}

fn evidence(text: &str) -> BTreeMap<BlockerKind, Evidence> {
    let text = SANDBOX_AS_PLACE.replace_all(text.as_bytes(), &b"here"[..]);
    let first_sentence = memchr::memchr(b'.', &text).unwrap_or(text.len());
    let mut found = BTreeMap::<BlockerKind, Evidence>::new();
    for ((kind, strength, _), pattern) in CUES.iter().zip(&*PATTERNS) {
        let mut matches = pattern.find_iter(&text);
        let Some(first) = matches.next() else { continue };
        let evidence = found.entry(*kind).or_default();
        // Later sentences mostly explain the consequences.
        let weight = if first.start() < first_sentence { 3 } else { 2 };
        evidence.score += *strength as usize * weight + matches.take(2).count();
        if Some(*strength) > evidence.strongest {
            (evidence.strongest, evidence.offset) = (Some(*strength), first.start());
        }
    }
    // Without a dependency nothing runs, so "it was not run" adds nothing to a missing one.
    if found.get(&BlockerKind::Toolchain).is_some_and(Evidence::is_explicit) {
        found.retain(|kind, evidence| *kind != BlockerKind::Sandbox || evidence.is_explicit());
    }
    found
}

/// The kind of a blocker that has at most weak cues, the best of which are for `hinted`.
fn from_plans(text: &str, plan: &Plan, hinted: Option<BlockerKind>) -> BlockerKind {
    let local = hinted.filter(|kind| kind.is_local()).unwrap_or(BlockerKind::Sandbox);
    let remote = hinted.filter(|kind| !kind.is_local()).unwrap_or(BlockerKind::Deployment);
    match (plan.local_check(), plan.deployment_check(), hinted) {
        (Some(_), None, Some(BlockerKind::Deployment)) if plan.deployment.is_none() => remote,
        (Some(_), None, _) => local,
        (None, Some(_), _) => remote,
        (_, _, Some(kind)) => kind,
        (Some(here), Some(there), None) => {
            // The plan that would clear the blocker tends to repeat its words.
            match shared_words(text, here.raw()).cmp(&shared_words(text, there.raw())) {
                std::cmp::Ordering::Greater => local,
                std::cmp::Ordering::Less => remote,
                std::cmp::Ordering::Equal => BlockerKind::Other,
            }
        }
        (None, None, None) => BlockerKind::Other,
    }
}

/// Words count by their first five letters, which leaves out both short words and endings.
fn shared_words(normalized: &str, plan: &str) -> usize {
    fn stems(text: &str) -> BTreeSet<&str> {
        text.split(' ').filter(|word| *word != "whether").filter_map(|word| word.get(..5)).collect()
    }
    stems(normalized).intersection(&stems(&normalize(plan))).count()
}
