//! Lenient fields accept all valid JSON, and nothing else.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

records! {
    Sample<'a> {
        "name" => name: Text<'a>,
        "count" => count: Number,
        "flag" => flag: bool,
        "inner" => inner: Vec<Sample<'a>>,
    }
}

fn is_json(text: &[u8]) -> bool {
    parse::<Sample>(text).is_some()
}

fn values() -> impl Strategy<Value = Value> {
    let text = "(name|count|inner|[\"\\\\/\n\t\u{1}é😀 ]|x{40}){0,6}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(|number| json!(number >> (number & 63))),
        (-1e9..1e9).prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded(600))]

    #[test]
    fn it_accepts_what_serde_json_accepts(value in values(), at: prop::sample::Index, byte in prop::sample::select(&b"\"\\{}[],:0-.e \t\x01\xffnu"[..])) {
        let whole = json!({"inner": [value.clone()], "other": value});
        prop_assert!(is_json(&serde_json::to_vec_pretty(&whole).unwrap()));
        let text = whole.to_string().into_bytes();
        let at = at.index(text.len());
        let (before, after) = (&text[..at], &text[at + 1..]);
        for changed in [before.to_vec(), [before, after].concat(), [before, &[byte], after].concat(), [before, &[byte], &text[at..]].concat()] {
            let expected = str::from_utf8(&changed).is_ok_and(|it| serde_json::from_str::<serde::de::IgnoredAny>(it).is_ok());
            // See `Field::read` for the values that are valid JSON and yet may be refused.
            if expected && serde_json::from_slice::<Value>(&changed).is_err() {
                continue;
            }
            prop_assert_eq!(is_json(&changed), expected, "{}", String::from_utf8_lossy(&changed));
        }
    }

    #[test]
    fn strings_decode_as_they_were_written(name in "(?s).{0,40}") {
        let escaped: String = name.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        for text in [json!({"name": name}).to_string(), format!(r#"{{"n\u0061me": "{escaped}"}}"#)] {

            prop_assert_eq!(parse::<Sample>(text.as_bytes()).unwrap().name.text(), &*name);
        }
    }
}

#[test]
fn a_field_of_another_type_reads_as_absent() {
    let sample: Sample =
        parse(br#"{"name": [1], "count": "7", "flag": "true", "inner": {"name": "x"}}"#).unwrap();
    assert!(
        !sample.name.is_present() && sample.count.get().is_none() && !sample.flag && sample.inner.is_empty()
    );
}

#[test]
fn a_count_is_whole_and_believable() {
    for (number, count) in [
        ("0", Some(0)),
        ("12.0", Some(12)),
        ("1e3", Some(1000)),
        ("5000000000", Some(5_000_000_000)),
        ("1.5", None),
        ("-4", None),
        ("1e999", None),
        ("18446744073709551617", None),
    ] {
        let text = format!(r#"{{"count":{number}}}"#);
        assert_eq!(parse::<Sample>(text.as_bytes()).unwrap().count.count(), count, "{number}");
    }
}

#[test]
fn half_a_character_costs_only_itself() {
    let sample: Sample = parse(br#"{"name": "a\ud83d b\u00e9"}"#).unwrap();
    assert_eq!((&*sample.name.text(), &*sample.name.start(12)), ("a\u{fffd} bé", "a\u{fffd} b"));
}

#[test]
fn endless_nesting_does_not_overflow_the_stack() {
    let nested = |open: &str, close: &str, depth| [open.repeat(depth), close.repeat(depth)].concat();
    assert!(is_json(nested("[", "]", 100_000).as_bytes()));
    assert!(!is_json(nested(r#"{"inner":["#, "]}", 100_000).as_bytes()));
}
