//! Fingerprints that the operator has said are one finding, and lists that are looked up by any of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use crate::base::text::UntrustedText;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Aliases(HashMap<UntrustedText, Arc<[UntrustedText]>>);

impl Aliases {
    /// Pairs form chains: if A is B, and B is C, then all three are one.
    pub fn of<'a>(pairs: impl IntoIterator<Item = (&'a UntrustedText, &'a UntrustedText)>) -> Self {
        let mut neighbours = BTreeMap::<_, Vec<_>>::new();
        for (one, other) in pairs {
            neighbours.entry(one).or_default().push(other);
            neighbours.entry(other).or_default().push(one);
        }
        let mut aliases = HashMap::new();
        while let Some((first, mut pending)) = neighbours.pop_first() {
            let mut names = BTreeSet::from([first]);
            while let Some(name) = pending.pop() {
                names.insert(name);
                pending.extend(neighbours.remove(name).unwrap_or_default());
            }
            let names: Arc<[UntrustedText]> = names.into_iter().cloned().collect();
            aliases.extend(names.iter().map(|name| (name.clone(), Arc::clone(&names))));
        }
        Self(aliases)
    }

    /// Every fingerprint of the finding, this one included, sorted.
    pub fn names<'a>(&'a self, fingerprint: &'a UntrustedText) -> &'a [UntrustedText] {
        self.0.get(fingerprint).map_or(std::slice::from_ref(fingerprint), |names| names)
    }

    pub fn others<'a>(&'a self, fingerprint: &'a UntrustedText) -> impl Iterator<Item = &'a UntrustedText> {
        self.names(fingerprint).iter().filter(move |name| *name != fingerprint)
    }

    /// The same for every fingerprint of one finding.
    pub fn key<'a>(&'a self, fingerprint: &'a UntrustedText) -> &'a UntrustedText {
        &self.names(fingerprint)[0]
    }
}

/// A list in which one record's items are found without reading the others.
#[derive(Clone, Debug, PartialEq)]
pub struct ByRecord<T> {
    items: Vec<T>,
    positions: HashMap<UntrustedText, Vec<usize>>,
}

impl<T> ByRecord<T> {
    pub fn new(items: Vec<T>, aliases: &Aliases, record_of: fn(&T) -> Option<&UntrustedText>) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, item) in items.iter().enumerate() {
            for name in record_of(item).map(|record| aliases.names(record)).unwrap_or_default() {
                positions.entry(name.clone()).or_default().push(position);
            }
        }
        Self { items, positions }
    }

    /// In the list's order.
    pub fn of<'a>(&'a self, record: &UntrustedText) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.positions.get(record).into_iter().flatten().map(|position| &self.items[*position])
    }
}

impl<T> Default for ByRecord<T> {
    fn default() -> Self {
        Self { items: Vec::new(), positions: HashMap::new() }
    }
}

impl<T> Deref for ByRecord<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_form_chains_and_share_their_items() {
        let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(UntrustedText::from);
        let aliases = Aliases::of([(&c, &b), (&a, &c), (&b, &a), (&d, &d)]);
        assert_eq!(aliases.names(&b), [a.clone(), b.clone(), c.clone()]);
        assert_eq!([&c, &d, &e].map(|it| aliases.key(it)), [&a, &d, &e]);
        let list = ByRecord::new(vec![c.clone(), e.clone(), a.clone()], &aliases, |it| Some(it));
        assert_eq!(Vec::from_iter(list.of(&b)), [&c, &a]);
        assert_eq!(list.of(&d).count(), 0);
    }
}
