//! Whether a skill writes the records that auditdeck knows.

use serde_json::Value;

use super::tree::Tree;
use crate::base::{files, text};

pub const FILE: &str = "report-schema.json";

/// The [`digest`] of the schema at [`super::KNOWN_COMMIT`].
const KNOWN: &str = "774c2b6acc3ae971e3990844e9537737b133374c11e2388cfc02ffeafc95fc3f";

pub fn is_known(tree: &Tree) -> bool {
    tree.content(FILE).and_then(digest).is_some_and(|digest| digest == KNOWN)
}

/// The SHA-256 of the rules alone: compact, with sorted keys, and without comments and descriptions.
fn digest(schema: &[u8]) -> Option<String> {
    let mut schema: Value = serde_json::from_str(&files::decode(schema.to_vec()).text).ok()?;
    strip(&mut schema);
    schema.sort_all_objects();
    Some(text::sha256(schema.to_string()))
}

fn strip(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, value| {
                !(matches!(key.as_str(), "description" | "$comment") && value.is_string())
            });
            members.values_mut().for_each(strip);
        }
        Value::Array(items) => items.iter_mut().for_each(strip),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rules_count() {
        let rules = r#"{"properties":{"description":{"minLength":1}},"type":"object"}"#;
        let worded = r#"{"type": "object", "$comment": "a",
            "properties": {"description": {"description": "b", "minLength": 1}}}"#;
        assert_eq!(digest(worded.as_bytes()), Some(text::sha256(rules)));
        assert_ne!(digest(worded.replace('1', "2").as_bytes()), Some(text::sha256(rules)));
    }
}
