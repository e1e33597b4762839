//! The rules of `coverage-ledger.json`: what a unit is, apart from the work done on it.

use foldhash::HashMap;

use super::lexical::{self, Flaw};
use super::validator::Others::{Allowed, Refused};
use super::validator::{Field, Sequence, Text, Validator, quote};
use super::work::History;
use crate::audit::run::json::{Kind, Node};
use crate::audit::run::schema::{DIMENSIONS, Key, MAX_LEDGER_TEXT, MAX_REFERENCE, PriorStatus};
use crate::audit::validate::Rule;
use crate::base::text;

/// What no two units may share, and a buffer for building ids.
#[derive(Default)]
struct Identities<'a> {
    ids: Sequence<'a>,
    labels: HashMap<[Option<Text<'a>>; 5], Node<'a>>,
    id: Vec<u8>,
}

pub fn validate<'a>(validator: &mut Validator<'a>, root: Node<'a>) {
    let mut seen = Identities::default();
    seen.labels.reserve(root.items().count());
    for unit in validator.items(Some(root)) {
        if validator.is_full() {
            break;
        }
        validator.unit(unit, &mut seen);
    }
    seen.ids.validate(validator, Key::CoverageId);
}

impl<'a> Validator<'a> {
    fn unit(&mut self, unit: Node<'a>, seen: &mut Identities<'a>) {
        #[rustfmt::skip]
        let keys = [
            Key::CoverageId, Key::CanonicalRefs, Key::Surface, Key::Boundary, Key::Subsystem, Key::AttackClass,
            Key::StartingPaths, Key::OrdinaryAttackClassBlock, Key::SelectedCompanionBlocks, Key::ExcludedBlocks,
            Key::PriorStatus, Key::Attempts,
            Key::Wave, Key::Status, Key::AgentId, Key::ReviewedPaths, Key::LocalChecks, Key::ResultFingerprints,
            Key::Unresolved,
            Key::Lifecycle,
        ];
        let Some(fields) = self.fields(Some(unit), keys, 1, Allowed) else { return };
        let [id, references, surface, boundary, subsystem, class, rest @ .., lifecycle] = fields;
        let [paths, ordinary, selected, excluded, prior, attempts, work @ ..] = rest;

        self.labels(unit, [surface, boundary, subsystem, class, lifecycle], seen);
        let references = self.fields(references, DIMENSIONS, 1, Refused);
        if let Some([.., reference]) = references
            && let (Some(lone), None) | (None, Some(lone)) = (lifecycle, reference)
        {
            let fix = "Give the unit both lifecycle and canonical_refs.lifecycle, or neither.";
            self.note(lone, Rule::Lifecycle, "a lifecycle needs both its label and its reference", fix);
        }
        self.coverage_id(id, references, seen);
        let paths = self.filled(paths);
        self.distinct(paths, Self::path);
        self.short_text(ordinary.filter(|block| block.kind() != Kind::Null));
        self.blocks(selected, excluded);
        self.word::<PriorStatus>(prior);
        History::validate(self, attempts, work);
    }

    /// Text in the ledger is also trimmed, and limited in length.
    pub(super) fn short_text(&mut self, field: Field<'a>) -> Option<Text<'a>> {
        self.limited(field, MAX_LEDGER_TEXT, Rule::Text, |_| None)
    }

    pub(super) fn limited(
        &mut self,
        field: Field<'a>,
        max: usize,
        rule: Rule,
        flaw: impl Fn(&str) -> Option<Flaw>,
    ) -> Option<Text<'a>> {
        let text = self.string(field, rule, |text| {
            lexical::blank(text).or_else(|| lexical::padded(text)).or_else(|| flaw(text))
        })?;
        let Some(length) = lexical::excess(&text, max) else { return Some(text) };
        let message = format!("the text is {length} UTF-16 units long, over the limit of {max}");
        self.reject(field?, Rule::Limit, message, "Shorten it.")
    }

    fn labels(&mut self, unit: Node<'a>, fields: [Field<'a>; 5], seen: &mut Identities<'a>) {
        let labels = fields.map(|field| self.short_text(field));
        if are_valid(&labels, fields)
            && let Some(earlier) = seen.labels.insert(labels, unit)
        {
            let message = format!("the unit has the same labels as {}", earlier.path());
            self.note(unit, Rule::Duplicate, message, "Merge the two units, or word a label differently.");
        }
    }

    fn coverage_id(
        &mut self,
        field: Field<'a>,
        references: Option<[Field<'a>; 5]>,
        seen: &mut Identities<'a>,
    ) {
        let stated = self.of_kind(field, Kind::String).and_then(Node::string);
        let fields = references.unwrap_or_default();
        let references =
            fields.map(|it| self.limited(it, MAX_REFERENCE, Rule::Reference, lexical::reference));
        let (Some(node), Some(id), true) = (field, &stated, are_valid(&references, fields)) else { return };
        seen.id.clear();
        for reference in references.iter().flatten() {
            if !seen.id.is_empty() {
                seen.id.extend(b"::");
            }
            lexical::encode_reference(reference, &mut seen.id);
        }
        if id.as_bytes() == seen.id {
            seen.ids.push(stated, field);
        } else {
            let fix = format!("Write \"{}\".", text::shorten(&String::from_utf8_lossy(&seen.id), 1000));
            self.note(
                node,
                Rule::CoverageId,
                "the id is not the unit's canonical_refs, percent-encoded and joined by ::",
                fix,
            );
        }
    }

    fn blocks(&mut self, selected: Field<'a>, excluded: Field<'a>) {
        let selected = self.distinct(selected, Self::short_text);
        self.distinct(excluded, |validator, item| {
            let [field, reason] = validator.fields(item, [Key::Block, Key::Reason], 0, Allowed)?;
            validator.short_text(reason);
            let block = validator.short_text(field)?;
            if selected.binary_search_by(|(other, _)| other.cmp(&block)).is_ok() {
                let message = format!("{} is both selected and excluded", quote(field?));
                validator.note(field?, Rule::Blocks, message, "Keep it in one of the two lists.");
            }
            Some(block)
        });
    }
}

/// Whether the four required dimensions passed, and the fifth if it is there.
fn are_valid(texts: &[Option<Text>; 5], fields: [Field; 5]) -> bool {
    texts[..4].iter().all(Option::is_some) && texts[4].is_some() == fields[4].is_some()
}
