//! Which records a report names. The workflow asks for titles, a model may reword or translate them, and many
//! reports give fingerprints too.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::audit::run::findings::Finding;

/// The share of a title's words that a reworded one keeps.
const REWORDED: f64 = 0.6;
/// A line is compared with at most this many titles, so the time grows with the report and not with its square.
const MAX_CANDIDATES: usize = 64;
const MAX_TITLE_WORDS: usize = 100;

/// For each of `records`, whether `report` names it. Only those that are `wanted` are searched for in full.
pub fn named(records: &[Finding], wanted: impl Fn(&Finding) -> bool, report: &str) -> Vec<bool> {
    let by_fingerprint = by_fingerprint(records, &report.replace('\\', ""));
    if records.iter().zip(&by_fingerprint).all(|(record, is_named)| *is_named || !wanted(record)) {
        return by_fingerprint;
    }
    let titles = Titles::of(records);
    let found = || (0..records.len()).filter(|index| by_fingerprint[*index]);
    // A title that several records share belongs to the one whose fingerprint is there.
    let taken: HashSet<usize> = found().map(|index| titles.of_record[index]).collect();
    let mut shares = vec![0.0_f64; titles.words.len()];
    let mut in_line = vec![false; titles.vocabulary.len()];
    for line in report.to_lowercase().lines() {
        let (share, closest) = titles.closest_to(line, &mut in_line);
        if !closest.iter().any(|title| taken.contains(title)) {
            closest.into_iter().for_each(|title| shares[title] = shares[title].max(share));
        }
    }
    // If a report gives fingerprints for the records of a verdict, a merely similar title does not count for that
    // verdict.
    let exact: BTreeSet<_> = found().map(|index| records[index].kind()).collect();
    let by_place = by_place(records, report);
    let is_named = |(index, record): (usize, &Finding)| {
        let share = shares[titles.of_record[index]];
        let is_likely = share >= REWORDED || by_place[index];
        by_fingerprint[index] || share >= 1.0 || (is_likely && !exact.contains(&record.kind()))
    };
    records.iter().enumerate().map(is_named).collect()
}

fn by_fingerprint(records: &[Finding], report: &str) -> Vec<bool> {
    const PUNCTUATION: [char; 7] = ['.', '_', ':', '/', '@', '+', '-'];
    let tokens = report.split(|it: char| !it.is_ascii_alphanumeric() && !PUNCTUATION.contains(&it));
    let tokens: HashSet<&str> = tokens.map(|token| token.trim_matches(PUNCTUATION)).collect();
    records.iter().map(|record| tokens.contains(record.fingerprint.raw().trim_matches(PUNCTUATION))).collect()
}

/// Whether the report cites, as `name:line`, a step of the record's trace that is in no other record's.
fn by_place(records: &[Finding], report: &str) -> Vec<bool> {
    let mut owners = HashMap::<(&str, u32), Option<usize>>::default();
    for (index, record) in records.iter().enumerate() {
        let steps = record.trace.iter();
        for place in
            steps.filter_map(|step| Some((step.file.as_ref()?.raw().rsplit('/').next()?, step.line?)))
        {
            let owner = owners.entry(place).or_insert(Some(index));
            *owner = owner.filter(|owner| *owner == index);
        }
    }
    let mut is_cited = vec![false; records.len()];
    for token in report.split(|it: char| !it.is_alphanumeric() && !"._-:".contains(it)) {
        let owner = token.split_once(':').and_then(|(name, rest)| {
            let line = rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()?;
            *owners.get(&(name, line))?
        });
        owner.into_iter().for_each(|index| is_cited[index] = true);
    }
    is_cited
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// A word, or three in a row. The latter tell titles apart that are all made of the same few words.
type Phrase = (usize, Option<[usize; 2]>);

fn phrases(words: &[usize]) -> impl Iterator<Item = Phrase> {
    let triples = words.windows(3).map(|three| (three[0], Some([three[1], three[2]])));
    words.iter().map(|word| (*word, None)).chain(triples)
}

/// The different titles, with words as numbers.
#[derive(Default)]
struct Titles {
    vocabulary: HashMap<String, usize>,
    /// Each title's different words.
    words: Vec<Vec<usize>>,
    of_record: Vec<usize>,
    having: HashMap<Phrase, Vec<usize>>,
}

impl Titles {
    fn of(records: &[Finding]) -> Self {
        let (mut titles, mut seen) = (Self::default(), HashMap::default());
        for record in records {
            let number = |word: &str| {
                let next = titles.vocabulary.len();
                *titles.vocabulary.entry(word.into()).or_insert(next)
            };
            let in_order =
                Vec::from_iter(words(&record.title.raw().to_lowercase()).take(MAX_TITLE_WORDS).map(number));
            let different = Vec::from_iter(BTreeSet::from_iter(in_order.iter().copied()));
            let title = *seen.entry(different.clone()).or_insert(titles.words.len());
            if title == titles.words.len() {
                titles.words.push(different);
            }
            titles.of_record.push(title);
            for phrase in phrases(&in_order) {
                let having = titles.having.entry(phrase).or_default();
                if having.len() <= MAX_CANDIDATES && !having.contains(&title) {
                    having.push(title);
                }
            }
        }
        titles
    }

    /// The titles that share the rarest phrases with a line.
    fn candidates(&self, line: &[usize]) -> HashSet<usize> {
        let lists = phrases(line).filter_map(|phrase| self.having.get(&phrase));
        let mut lists = Vec::from_iter(lists.filter(|titles| titles.len() <= MAX_CANDIDATES));
        lists.sort_by_key(|titles| titles.len());
        let mut candidates = HashSet::default();
        for title in lists.into_iter().flatten() {
            candidates.insert(*title);
            if candidates.len() == MAX_CANDIDATES.min(self.words.len()) {
                break;
            }
        }
        candidates
    }

    /// The titles of which `line` has the greatest share, and among those the most words. `in_line` is all false
    /// before and after.
    fn closest_to(&self, line: &str, in_line: &mut [bool]) -> (f64, Vec<usize>) {
        let line = Vec::from_iter(words(line).filter_map(|word| self.vocabulary.get(word).copied()));
        line.iter().for_each(|word| in_line[*word] = true);
        let (mut best, mut closest) = ((REWORDED, 0), Vec::new());
        for title in self.candidates(&line) {
            let count = self.words[title].iter().filter(|word| in_line[**word]).count();
            let score = (count as f64 / self.words[title].len() as f64, count);
            if score > best {
                best = score;
                closest.clear();
            }
            if score == best {
                closest.push(title);
            }
        }
        line.iter().for_each(|word| in_line[*word] = false);
        (best.0, closest)
    }
}
