use proptest::prelude::*;
use serde_json::{Value, json};

use super::FileKind::{Findings, Ledger};
use super::*;
use crate::testing::{fixture, seeded};

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    valid: bool,
    document: String,
}

fn cases(kind: FileKind) -> Vec<Case> {
    let file = if kind == Findings { "conformance/findings.jsonl" } else { "conformance/ledger.jsonl" };
    std::fs::read_to_string(fixture(file))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn errors(kind: FileKind, document: impl AsRef<[u8]>) -> Vec<Item> {
    let (_, errors) = check_bytes(kind, document.as_ref(), &"file".into(), 100).into_parts();
    errors.into_iter().map(|(item, _)| item).collect()
}

fn rules(kind: FileKind, document: impl ToString) -> Vec<Rule> {
    errors(kind, document.to_string()).iter().map(|item| item.rule).collect()
}

fn confirmed() -> Value {
    serde_json::from_str(&cases(Findings).into_iter().find(|case| case.name == "confirmed").unwrap().document)
        .unwrap()
}

fn planned(surface: &str, id: &str) -> Value {
    json!({
        "coverage_id": format!("{id}::b::s::c"),
        "canonical_refs": {"surface": surface, "boundary": "b", "subsystem": "s", "attack_class": "c"},
        "surface": id, "boundary": "b", "subsystem": "s", "attack_class": "c", "starting_paths": ["a"],
        "ordinary_attack_class_block": null, "selected_companion_blocks": [], "excluded_blocks": [],
        "prior_status": "new", "attempts": [], "wave": 1, "status": "planned", "agent_id": null,
        "reviewed_paths": [], "local_checks": [], "result_fingerprints": [], "unresolved": [],
    })
}

/// The confirmed record, with the value at `pointer` spelled as given.
fn confirmed_with(pointer: &str, spelled: &str) -> String {
    let mut document = confirmed();
    *document.pointer_mut(pointer).unwrap() = json!("HERE");
    document.to_string().replace("\"HERE\"", spelled)
}

#[track_caller]
fn assert_limit(kind: FileKind, max: usize, document: impl Fn(usize) -> String) {
    assert_eq!(rules(kind, document(max)), []);
    assert_eq!(rules(kind, document(max + 1)), [Rule::Limit]);
}

#[test]
fn every_conformance_document_gets_its_recorded_verdict() {
    for (kind, count) in [(Findings, 186), (Ledger, 206)] {
        let cases = cases(kind);
        assert_eq!(cases.len(), count);
        for case in cases {
            let errors = errors(kind, &case.document);
            assert_eq!(errors.is_empty(), case.valid, "{}: {errors:#?}", case.name);
            assert!(
                errors.iter().all(|it| it.place.position.is_some() && it.fix.raw().ends_with('.')),
                "{errors:#?}"
            );
        }
    }
}

#[test]
fn an_error_gives_its_path_its_position_its_rule_and_the_way_out() {
    let document =
        serde_json::to_string_pretty(&confirmed()).unwrap().replace("\"line\": 19", "\"line\": \"19\"");
    let [error] = &errors(Findings, &document)[..] else { panic!("one fault makes one error") };
    let Position { line, column } = error.place.position.unwrap();
    assert!(document.lines().nth(line - 1).unwrap()[column - 1..].starts_with("\"19\""));
    assert_eq!(error.place.path.as_deref(), Some("$[0].trace[1].line"));
    assert_eq!((error.rule, &error.subject), (Rule::Type, &Subject::Record("authz:recipe-read".into())));
    assert_eq!(error.message.raw(), "expected a number, found \"19\"");
    assert_eq!(error.fix.raw(), "Write one number, without quotes.");
}

#[test]
fn a_slip_of_spelling_is_told_what_was_meant() {
    let fixes =
        |document: String| errors(Findings, document).into_iter().map(|it| it.fix).collect::<Vec<_>>();
    assert_eq!(fixes(confirmed_with("/0/verdict", "\"Confirmed\"")), ["Write \"confirmed\" exactly.".into()]);
    let renamed = fixes(confirmed().to_string().replace("root_cause", "rootCause"));
    assert_eq!(renamed[0].raw(), "Rename \"rootCause\" to \"root_cause\".");
    let misnamed = errors(Ledger, json!([planned("a b", "a+b")]).to_string());
    assert_eq!(misnamed[0].fix.raw(), "Write \"a%20b::b::s::c\".");
}

#[test]
fn words_that_only_the_readers_know_are_refused() {
    for (pointer, word) in [("/0/verdict", "\"unknown\""), ("/0/severity/overall_severity", "\"info\"")] {
        assert_eq!(rules(Findings, confirmed_with(pointer, word)), [Rule::Word]);
    }
    assert_eq!(
        rules(Ledger, json!([planned("a", "a")]).to_string().replace("planned", "unknown")),
        [Rule::Word]
    );
}

#[test]
fn bytes_that_are_not_utf8_are_refused_where_they_stand() {
    for bytes in [&b"\xFF"[..], b"\xC0\xAF", b"\xE2\x82", b"\xED\xA0\x80", b"\xF4\x90\x80\x80"] {
        let [error] = &errors(Ledger, [b"[\n\"", bytes, b"\"]"].concat())[..] else { panic!() };
        assert_eq!(
            (error.rule, error.place.position),
            (Rule::Encoding, Some(Position { line: 2, column: 2 }))
        );
    }
}

#[test]
fn records_units_and_values_are_counted_up_to_their_limits() {
    let list = |record: String, count: usize| {
        let records: Vec<_> =
            (0..count).map(|index| record.replace("NAME", &format!("{index:05}"))).collect();
        format!("[{}]", records.join(","))
    };
    let record = confirmed()[0].to_string().replace("authz:recipe-read", "NAME");
    assert_limit(Findings, 1000, |count| list(record.clone(), count));
    assert_limit(Ledger, 10_000, |count| list(planned("NAME", "NAME").to_string(), count));
    // The file's list, the unit, its 19 fields, 4 references and a path; then 499 lists, all but one overridden.
    assert_limit(Ledger, 500_000, |values| {
        let zeros = |count: usize| format!("\"x\":[{}0],", "0,".repeat(count - 1));
        let filler = zeros(1000).repeat(499) + &zeros(values - 26 - 499 * 1001 - 1);
        json!([planned("a", "a")]).to_string().replacen('{', &format!("{{{filler}"), 1)
    });
}

#[test]
fn an_item_weighs_what_javascript_would_write() {
    let weigh = |json: &str| weight::weigh(Document::parse(json).unwrap().root());
    for (spelled, weight) in [
        ("a", 1),
        (r"\n", 2),
        (r"\u000a", 2),
        (r"\u0001", 6),
        (r"\ud800", 6),
        (r"\/", 1),
        ("\x7f", 1),
        (r"\u00e9", 2),
        ("\u{2028}", 3),
        (r"\ud83d\ude00", 4),
    ] {
        assert_eq!(weigh(&format!("\"{spelled}\"")), 7 + 2 + weight, "{spelled}");
    }
    for (number, printed) in
        [("1.000", "1"), ("1e20", "100000000000000000000"), ("1e21", "1e+21"), ("15e299", "1.5e+300")]
    {
        assert_eq!(weigh(number), 7 + printed.len());
    }
    assert_limit(Findings, 1_048_567, |letters| {
        confirmed_with("/0/execution/payloads/0", &format!("\"{}\"", "a".repeat(letters)))
    });
    assert_limit(Findings, 1_048_510, |letters| {
        let description = "a".repeat(letters);
        let evidence =
            format!(r#"{{"file": "overridden", "file": "a", "line": 1.0, "description": "{description}"}}"#);
        confirmed_with("/0/evidence/0", &evidence)
    });
}

#[test]
fn a_list_has_a_weight_limit_and_other_texts_have_none() {
    assert_limit(Findings, 5_242_880, |weight| {
        let evidence = |line: usize, weight: usize| json!({"file": "a", "line": line, "description": "a".repeat(weight - 69)});
        let items: Vec<_> = (1001..2000)
            .map(|line| evidence(line, 5000))
            .chain([evidence(2000, weight - 999 * 5000)])
            .collect();
        confirmed_with("/0/evidence", &json!(items).to_string())
    });
    for pointer in ["/0/title", "/0/execution/instructions/0"] {
        assert_eq!(rules(Findings, confirmed_with(pointer, &format!("\"{}\"", "a".repeat(2 << 20)))), []);
    }
}

#[test]
fn the_longest_id_is_valid() {
    let (reference, mut unit) = ("中".repeat(1024), planned("a", "a"));
    for key in crate::audit::run::schema::DIMENSIONS {
        unit["canonical_refs"][key.name()] = json!(reference);
    }
    let id = vec!["%E4%B8%AD".repeat(1024); 5].join("::");
    assert_eq!(id.len(), 46_088);
    (unit["lifecycle"], unit["coverage_id"]) = (json!("l"), json!(id));
    assert_eq!(rules(Ledger, json!([unit])), []);
}

#[test]
fn normal_form_is_that_of_unicode_17() {
    assert_eq!(unicode_normalization::UNICODE_VERSION.0, 18, "a later version adds marks to set aside");
    assert_eq!(lexical::reference("x\u{315}\u{1aec}\u{323}"), None);
    assert_eq!(lexical::reference("e\u{10ef0}\u{301}"), None);
    assert!(
        lexical::reference("x\u{315}\u{323}").is_some() && lexical::reference("\u{1aec}e\u{301}").is_some()
    );
}

#[test]
fn errors_stop_at_the_cap() {
    assert_eq!(rules(Ledger, json!(vec![json!({}); 50])).len(), 100);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn whatever_a_message_quotes_is_safe_to_show(text in r"[\x00-\x1f\u{9b}\u{202e}a/]{1,8}") {
        let spelled = json!(text).to_string();
        let document = confirmed_with("/0/trace/0", &format!("{{{spelled}: 1, \"file\": {spelled}, \"kind\": {spelled}}}"));
        for error in errors(Findings, document) {
            let shown = format!("{}{}{}", error.message.raw(), error.fix.raw(), error.place.path.unwrap());
            prop_assert!(!shown.chars().any(crate::base::text::is_hidden), "{shown:?}");
        }
    }
}
