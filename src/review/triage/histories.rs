//! A repository's entries, as one history for each finding however many fingerprints it has had.

use std::collections::{BTreeMap, HashSet};

use super::entry::{Act, Entry};
use crate::base::text::UntrustedText;
use crate::review::aliases::Aliases;

pub struct Histories {
    pub aliases: Aliases,
    /// By [`Aliases::key`], each oldest first.
    pub by_finding: BTreeMap<UntrustedText, Vec<Entry>>,
}

impl Histories {
    pub fn of(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| (a.position, &a.id).cmp(&(b.position, &b.id)));
        let undone: HashSet<_> = entries.iter().filter_map(|entry| entry.act.undoes()).collect();
        let mut is_same = BTreeMap::new();
        for entry in entries.iter().filter(|entry| !undone.contains(&entry.id)) {
            if let Act::Match { earlier, basis } = &entry.act {
                let own = &entry.fingerprint;
                is_same.insert((own.min(earlier), own.max(earlier)), basis.is_some());
            }
        }
        let aliases = Aliases::of(is_same.into_iter().filter(|(_, is_same)| *is_same).map(|(pair, _)| pair));
        let mut by_finding = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            by_finding.entry(aliases.key(&entry.fingerprint).clone()).or_default().push(entry);
        }
        Self { aliases, by_finding }
    }

    pub fn of_record(&mut self, fingerprint: &UntrustedText) -> &mut Vec<Entry> {
        self.by_finding.entry(self.aliases.key(fingerprint).clone()).or_default()
    }
}
