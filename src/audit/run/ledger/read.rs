//! From JSON to units.

use super::*;
use crate::audit::run::json::Node;
use crate::audit::run::reading::{Fields, Names, Reader, as_text, member_or_object, trimmed, whole_number};
use crate::audit::run::schema::{DIMENSIONS, Key};

impl Ledger {
    /// A unit whose text is the same as in `earlier` is not parsed again.
    pub fn read(reader: &mut Reader, root: Node, earlier: Option<&Self>) -> anyhow::Result<Self> {
        let reusable = earlier.into_iter().flat_map(|it| &it.units).filter(|unit| unit.is_reusable);
        let by_text: HashMap<&str, &Unit> = reusable.map(|unit| (&*unit.excerpt.text, unit)).collect();
        let mut ids = Names::default();
        let wrappers = [Key::Units, Key::CoverageUnits, Key::Ledger, Key::Coverage];
        let records = reader.records(root, &wrappers, Key::CoverageId, |reader, node| {
            match by_text.get(node.source()) {
                Some(same) if ids.admit(&same.id) => Some(same.reuse(reader, node)),
                _ => Unit::read(reader, node, &mut ids),
            }
        })?;
        let mut units = records.read;
        units.sort_by(|a, b| a.id.cmp(&b.id));
        let mut producers = HashMap::<UntrustedText, Vec<usize>>::default();
        for (index, unit) in units.iter().enumerate() {
            for fingerprint in unit.all_work().flat_map(|work| &work.fingerprints) {
                let indexes = producers.entry(fingerprint.clone()).or_default();
                if indexes.last() != Some(&index) {
                    indexes.push(index);
                }
            }
        }
        Ok(Self { units, producers, by_labels: OnceLock::new() })
    }
}

impl Unit {
    fn read(reader: &mut Reader, node: Node, ids: &mut Names) -> Option<Self> {
        let (content, is_reusable) = reader.without_new_problems(|reader| {
            let mut content = UnitContent::read(reader, node)?;
            if let Some(distinct) = ids.distinguish(&content.id) {
                let id = member_or_object(node, Key::CoverageId);
                reader.report(id, "an earlier unit has the same id; both are shown");
                content.id = distinct;
            }
            Some(content)
        });
        Some(Self { content: Arc::new(content?), excerpt: reader.excerpt(node), is_reusable })
    }

    fn reuse(&self, reader: &mut Reader, node: Node) -> Self {
        let excerpt = reader.excerpt_with_text(node, Arc::clone(&self.excerpt.text));
        Self { excerpt, content: Arc::clone(&self.content), is_reusable: true }
    }
}

impl UnitContent {
    fn read(reader: &mut Reader, node: Node) -> Option<Self> {
        let mut fields = Fields::of(node);
        let id = fields.label(&[Key::CoverageId, Key::Id]);
        let work = Work::read(reader, &mut fields);
        if id.is_none() && work.status.is_none() {
            return None;
        }
        let mut references = fields.object(Key::CanonicalRefs);
        let [surface, boundary, subsystem, attack_class, lifecycle] =
            DIMENSIONS.map(|name| fields.label(&[name]).or_else(|| references.label(&[name])));
        let labels = [surface, boundary, subsystem, attack_class]
            .map(|label| label.unwrap_or_else(|| NO_LABEL.into()));
        let id = id.unwrap_or_else(|| labels.each_ref().map(UntrustedText::raw).join("::").into());
        let [surface, boundary, subsystem, attack_class] = labels;
        let attack_class = section_name(attack_class);
        Some(Self {
            id,
            surface,
            boundary,
            subsystem,
            attack_class,
            lifecycle,
            starting_paths: fields.texts(&[Key::StartingPaths]),
            prior_status: fields.label(&[Key::PriorStatus]),
            work,
            attempts: reader.list(&mut fields, Key::Attempts, Attempt::read),
            extras: fields.rest(),
        })
    }
}

/// A label that repeats its reference, `ATTACK-CLASSES.md#Access control`, names the section of that file.
fn section_name(label: UntrustedText) -> UntrustedText {
    let section =
        label.raw().split_once(".md").filter(|(file, _)| !file.contains(' ')).and_then(|(_, rest)| {
            let section = rest
                .trim_start()
                .strip_prefix(['#', ':', '>', '/', '§'])?
                .trim_start_matches(['#', ':', ' ']);
            Some(percent_encoding::percent_decode_str(section).decode_utf8_lossy().into_owned())
        });
    section.filter(|section| !section.is_empty()).map_or(label, UntrustedText::from)
}

impl Work {
    fn read(reader: &mut Reader, fields: &mut Fields) -> Self {
        let (reviewed_paths, mut unlisted_paths) = (fields.texts(&[Key::ReviewedPaths]), Vec::new());
        let checks = reader.list(fields, Key::LocalChecks, |_, node| Check::read(node, &mut unlisted_paths));
        let listed: foldhash::HashSet<_> = reviewed_paths.iter().collect();
        unlisted_paths.retain(|path| !listed.contains(path));
        Self {
            status: fields.word(Key::Status),
            wave: fields.take(Key::Wave).and_then(whole_number),
            owner: fields.label(&[Key::AgentId]),
            reviewed_paths,
            unlisted_paths: unlisted_paths.into(),
            checks,
            fingerprints: fields.texts(&[Key::ResultFingerprints]).into_iter().map(trimmed).collect(),
            unresolved: fields.texts(&[Key::Unresolved]),
        }
    }
}

impl Attempt {
    fn read(reader: &mut Reader, node: Node) -> Self {
        let mut fields = Fields::of(node);
        let reason =
            fields.text(&[Key::ReassignmentReason]).or_else(|| node.string().map(UntrustedText::from));
        Self { work: Work::read(reader, &mut fields), reason }
    }
}

impl Check {
    /// Adds the paths that it names to `paths`.
    fn read(node: Node, paths: &mut Vec<UntrustedText>) -> Self {
        let mut fields = Fields::of(node);
        paths.extend(fields.texts(&[Key::ReviewedPaths]));
        let (invariant, result) = (fields.text(&[Key::Invariant]), fields.text(&[Key::Result]));
        Self {
            agent: fields.label(&[Key::AgentId]),
            method: fields.word(Key::Method),
            result: result.or_else(|| invariant.is_none().then(|| as_text(node))),
            invariant,
            artifact: fields.label(&[Key::Artifact]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::audit::run::excerpt::Step;
    use crate::audit::run::json::Document;
    use crate::testing::seeded;

    /// Two share an id, one has the id that a repeat is given, one has a problem, and one is no unit.
    const UNITS: [&str; 6] = [
        r#"{"coverage_id": "a", "status": "covered"}"#,
        r#"{"coverage_id": "a", "status": "blocked"}"#,
        r#"{"coverage_id": "a~2", "status": "planned"}"#,
        "{\n  \"coverage_id\": \"é\",\n  \"result_fingerprints\": [\"f\"]\n}",
        r#"{"coverage_id": "c", "attempts": [7]}"#,
        "{}",
    ];

    fn read(picks: &[usize], earlier: Option<&Ledger>) -> (Ledger, String) {
        let text = format!("[{}]", Vec::from_iter(picks.iter().map(|pick| UNITS[*pick])).join(", "));
        let mut reader = Reader::new("ledger");
        let ledger = Ledger::read(&mut reader, Document::parse(&text).unwrap().root(), earlier).unwrap();
        let described = format!("{:?} {:?}", ledger.units, reader.problems);
        (ledger, described)
    }

    #[test]
    fn an_unchanged_unit_is_shared_and_knows_its_new_place() {
        let (before, _) = read(&[0, 3], None);
        let (after, _) = read(&[3, 0], Some(&before));
        assert!(Arc::ptr_eq(&before.units[0].content, &after.units[0].content));
        let (path, position) = after.units[0].excerpt.locate(&[Step::Field(Key::Status)]);
        assert_eq!((path.as_str(), position.line, position.column), ("$[1].status", 4, 35));
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_reading_does_not_depend_on_the_one_before(
            before in prop::collection::vec(0..UNITS.len(), 0..6),
            after in prop::collection::vec(0..UNITS.len(), 0..6),
        ) {
            prop_assert_eq!(read(&after, Some(&read(&before, None).0)).1, read(&after, None).1);
        }
    }
}
