//! Suggests which of a run's new fingerprints are an earlier run's findings in other words, by place and cause.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use crate::audit::run::findings::Finding;
use crate::base::text::UntrustedText;

const MAX_CAUSE_CHARACTERS: usize = 400;
/// Words are compared by their start, so that "unescaped" is "unescaping".
const STEM_CHARACTERS: usize = 5;
/// A new record is compared with this many earlier ones at most, those that share its rarest words.
const MAX_COMPARED: usize = 32;
const COMMON_WORDS: [&str; 21] = [
    "and", "any", "are", "but", "can", "does", "for", "from", "has", "have", "into", "its", "may", "not",
    "that", "the", "this", "via", "when", "which", "with",
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Match {
    pub fingerprint: UntrustedText,
    pub earlier: UntrustedText,
    pub place: Place,
    /// How much of their wording the two share, in percent. Rare words count for more.
    pub likeness: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    #[strum(to_string = "the same function")]
    SameFunction,
    #[strum(to_string = "the same file")]
    SameFile,
    #[strum(to_string = "no file in common")]
    Elsewhere,
}

impl Place {
    fn of(one: &Finding, other: &Finding) -> Self {
        fn sink(record: &Finding) -> Option<(&UntrustedText, &UntrustedText)> {
            record.place().and_then(|place| place.file.as_ref().zip(place.scope.as_ref()))
        }
        let files: HashSet<_> = one.citations().filter_map(|citation| citation.file.as_ref()).collect();
        match sink(one) {
            Some(own) if sink(other) == Some(own) => Self::SameFunction,
            _ if other.citations().filter_map(|it| it.file.as_ref()).any(|it| files.contains(it)) => {
                Self::SameFile
            }
            _ => Self::Elsewhere,
        }
    }

    /// One function often has several faults, so the place alone is never enough.
    fn least_likeness(self) -> u8 {
        match self {
            Self::SameFunction => 25,
            Self::SameFile => 35,
            Self::Elsewhere => 55,
        }
    }
}

impl Match {
    /// "the same function, 62% of the wording".
    pub fn grounds(&self) -> String {
        format!("{}, {}% of the wording", self.place, self.likeness)
    }
}

/// At most one match for each record, the surest first. `others` only show which words are common here.
pub(super) fn suggest(
    new: &[&Finding],
    old: &[&Finding],
    others: &[&Finding],
    is_denied: impl Fn(&Finding, &Finding) -> bool,
) -> Vec<Match> {
    if new.is_empty() || old.is_empty() {
        return Vec::new();
    }
    let [new_words, old_words, other_words] =
        [new, old, others].map(|records| Vec::from_iter(records.iter().map(|record| words(record))));
    let mut uses = HashMap::<&str, usize>::new();
    for word in [&new_words, &old_words, &other_words].into_iter().flatten().flatten() {
        *uses.entry(word).or_default() += 1;
    }
    let records = (new.len() + old.len() + others.len()) as f64;
    let weight = |word: &String| (1.0 + records / uses[word.as_str()] as f64).ln();
    let old_weights: Vec<f64> = old_words.iter().map(|words| words.iter().map(weight).sum()).collect();
    let mut having = HashMap::<&str, Vec<usize>>::new();
    for (index, words) in old_words.iter().enumerate() {
        words.iter().for_each(|word| having.entry(word).or_default().push(index));
    }

    let mut matches = Vec::new();
    for (record, words) in new.iter().zip(&new_words) {
        let mut rarest_first: Vec<_> = words.iter().filter_map(|word| having.get(word.as_str())).collect();
        rarest_first.sort_by_key(|records| records.len());
        let mut seen = HashSet::new();
        let compared = rarest_first.into_iter().flatten().filter(|index| seen.insert(**index));
        let own_weight: f64 = words.iter().map(weight).sum();
        for &index in compared.take(MAX_COMPARED) {
            let shared: f64 = words.intersection(&old_words[index]).map(weight).sum();
            let likeness = (100.0 * shared / (own_weight * old_weights[index]).sqrt()).round() as u8;
            let place = Place::of(record, old[index]);
            if likeness >= place.least_likeness() && !is_denied(record, old[index]) {
                matches.push((&record.fingerprint, &old[index].fingerprint, place, likeness));
            }
        }
    }
    matches.sort_by_key(|(_, _, place, likeness)| std::cmp::Reverse(likeness - place.least_likeness()));
    let mut taken = HashSet::new();
    matches.retain(|(new, old, ..)| {
        !taken.contains(new) && !taken.contains(old) && taken.insert(*new) && taken.insert(*old)
    });
    let owned = |(new, old, place, likeness): (&UntrustedText, &UntrustedText, _, _)| Match {
        fingerprint: new.clone(),
        earlier: old.clone(),
        place,
        likeness,
    };
    matches.into_iter().map(owned).collect()
}

fn words(record: &Finding) -> BTreeSet<String> {
    let cause = record.root_cause.as_ref().or(record.description.as_ref());
    // A record that ignores the schema states its cause in fields of its own.
    let own_fields = record.extras.iter().map(|extra| &extra.value).filter(|_| cause.is_none());
    let fingerprint = Some(&record.fingerprint).filter(|_| !record.fingerprint_derived);
    let mut spaced = String::new();
    for text in [Some(&record.title), fingerprint, cause].into_iter().flatten().chain(own_fields) {
        let mut previous = ' ';
        for character in text.raw().chars().take(MAX_CAUSE_CHARACTERS) {
            spaced.extend((previous.is_lowercase() && character.is_uppercase()).then_some(' '));
            spaced.extend(character.to_lowercase());
            previous = character;
        }
        spaced.push(' ');
    }
    let all = spaced.split(|it: char| !it.is_alphanumeric());
    let telling = all.filter(|word| word.len() > 2 && !COMMON_WORDS.contains(word));
    telling.map(|word| word.chars().take(STEM_CHARACTERS).collect()).collect()
}
