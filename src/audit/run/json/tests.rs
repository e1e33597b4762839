use proptest::prelude::*;

use super::*;

fn fault(text: &str) -> Option<(Fault, usize, usize)> {
    Document::parse(text).err().map(|error| (error.fault, error.position.line, error.position.column))
}

#[test]
fn what_javascript_accepts_is_read() {
    let document = Document::parse(r#"["a\ud800b\ud83d\ude00\n\u00e9\\u", 1e999]"#).unwrap();
    let items: Vec<_> = document.root().items().collect();
    assert_eq!(items[0].string().unwrap(), "a\u{fffd}b😀\né\\u");
    assert_eq!(items[1].source(), "1e999");
}

#[test]
fn faults_name_their_place_and_cause() {
    assert_eq!(fault(" "), Some((Fault::Empty, 1, 2)));
    assert_eq!(fault("```json\n[]\n```"), Some((Fault::Fence, 1, 1)));
    assert_eq!(fault("[-Infinity]"), Some((Fault::NotANumber, 1, 3)));
    assert_eq!(fault("[1,\n ]"), Some((Fault::TrailingComma, 2, 2)));
    assert_eq!(fault("[ // é\n]"), Some((Fault::Comment, 1, 3)));
    assert_eq!(fault("[\"é\n\"]"), Some((Fault::RawControl, 1, 4)));
    assert_eq!(fault(r#"["C:\work"]"#), Some((Fault::BadEscape, 1, 6)));
    assert_eq!(fault(r#"{"a": tru"#), Some((Fault::CutOff, 1, 10)));
}

#[test]
fn depth_is_limited_to_128() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(fault(&nested(128)), None);
    assert_eq!(fault(&nested(129)), Some((Fault::TooDeep(128), 1, 129)));
}

#[test]
fn a_path_leads_to_each_value() {
    let document = Document::parse(r#"[0, {"a": [1, 2], "b c": {"d": null}}]"#).unwrap();
    let object = document.root().items().nth(1).unwrap();
    let [list, inner] = [0, 1].map(|index| object.members().nth(index).unwrap().1);
    assert_eq!(document.root().path(), "$");
    assert_eq!(list.items().nth(1).unwrap().path(), "$[1].a[1]");
    assert_eq!(inner.members().next().unwrap().1.path(), r#"$[1]["b c"].d"#);
}

#[test]
fn a_container_spans_to_its_own_bracket() {
    let document = Document::parse("[[ ], {\"a\": [[1 ]\n]} , [\"]\"]]").unwrap();
    let sources: Vec<_> = document.root().items().map(Node::source).collect();
    assert_eq!(sources, ["[ ]", "{\"a\": [[1 ]\n]}", "[\"]\"]"]);
}

#[test]
fn a_surrogate_is_lone_without_its_partner_beside_it() {
    let is_lone = |raw| Document::parse(&format!("\"{raw}\"")).unwrap().root().has_lone_surrogate();
    assert!(
        [r"\ud800", r"\uDFFF\n", r"\ud83d \ude00", r"\ude00\ud83d", r"\ud83d\ude00\ud83d"]
            .into_iter()
            .all(is_lone)
    );
    assert!(
        ![r"\ud7ff", r"\uD83D\uDE00", r"\\ud800", r"\\ud800\ud83d\ude00", r"\ufffd"].into_iter().any(is_lone)
    );
}

#[test]
fn positions_agree_with_counting_from_the_start() {
    let text = "é".repeat(5000) + "\r\n" + &"ab😀\n".repeat(2000) + &"x".repeat(9000);
    let positions = Positions::of(&text);
    for offset in (0..=text.len()).step_by(97) {
        assert_eq!(positions.at(offset, &text), Position::of(offset, &text));
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(4000))]

    #[test]
    fn the_grammar_is_serde_jsons(text in r#"([\[\]{},: ]|[\[\],]|"a":|"\\?[bx\n]"|-?[01]|\.5|e\+?1|null|true){0,8}"#) {
        let theirs = serde_json::from_str::<serde::de::IgnoredAny>(&text);
        prop_assert_eq!(fault(&text).is_none(), theirs.is_ok());
    }

    #[test]
    fn strings_round_trip(text in "(?s).{0,20}|[ -~\n]{0,40}") {
        for json in [serde_json::to_string(&text)?, crate::base::text::inert_json(&serde_json::to_string(&text)?)] {
            let document = Document::parse(&json).unwrap();
            prop_assert_eq!(document.root().string().unwrap(), text.as_str());
        }
    }
}
