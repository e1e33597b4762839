//! Terms that cannot mean what their writer meant. Matching nothing would make a typo look like a clean run.

use strum::{IntoEnumIterator, VariantNames};

use super::{Field, IS_VALUES, POC_VALUES, bound};
use crate::audit::compare::Change;
use crate::audit::run::blocker::BlockerKind;
use crate::audit::run::findings::{Severity, VerdictKind};
use crate::base::text;
use crate::review::standing::Standing;
use crate::review::triage::entry::State;

/// The fields that take only certain words.
const ENUMERATED: [Field; 9] = [
    Field::Verdict,
    Field::Severity,
    Field::Priority,
    Field::Decision,
    Field::Kind,
    Field::Is,
    Field::Change,
    Field::Standing,
    Field::Poc,
];

/// What is wrong with one term, given without its minus sign.
pub fn in_term(term: &str) -> Option<String> {
    let (name, rest) = term.split_at(term.find([':', '=', '<', '>'])?);
    if name.contains('"') {
        return None;
    }
    let as_text = "(to search for it as text, put it in double quotes)";
    match (name.parse::<Field>(), rest.strip_prefix(':')) {
        (Ok(field), Some(values)) => {
            values.split(',').find_map(|value| in_value(field, &value.replace('"', "")))
        }
        (Ok(field), None) => {
            let meant = format!("{field}:{}", rest.trim_start_matches('='));
            Some(format!("a colon follows a field; did you mean \"{}\"? {as_text}", text::one_line(&meant)))
        }
        (Err(_), _) => {
            let name = name.to_lowercase();
            let resembles = |known: &&str| {
                (name.len() > 3 && strsim::damerau_levenshtein(known, &name) <= 2)
                    || (name.len() > 2 && known.starts_with(&name))
            };
            let known = Field::VARIANTS.iter().copied();
            known
                .clone()
                .any(|it| resembles(&it))
                .then(|| format!("{} {as_text}", text::unknown("field", &name, known)))
        }
    }
}

/// What is wrong with using `field` on records.
pub fn on_records(field: Field, value: &str) -> Option<String> {
    matches!(field, Field::Status | Field::Role | Field::Change).then(|| {
        let meant = field_that_takes(value).map(|meant| format!("; did you mean \"{meant}\"?"));
        format!("a record has no {field}{}", meant.unwrap_or_default())
    })
}

fn in_value(field: Field, value: &str) -> Option<String> {
    let is_level = matches!(field, Field::Severity | Field::Priority);
    let words = words_of(field);
    if value.is_empty() {
        return Some(format!("\"{field}:\" needs a value, with no space after a colon or a comma"));
    } else if field == Field::Wave {
        return value
            .parse::<u32>()
            .is_err()
            .then(|| format!("wave \"{}\" is no number", text::one_line(value)));
    } else if words.is_empty() || takes(field, value) || (is_level && bound(&value.to_lowercase()).is_some())
    {
        return None;
    }
    let word = value.trim_matches(|character: char| !character.is_alphabetic());
    let nearest = text::nearest(word, words.iter().map(String::as_str))?;
    let has = |signs: &[char]| is_level && value.contains(signs);
    let operator = match (has(&['>', '+']), has(&['<']), has(&['=', '+'])) {
        (true, _, true) => ">=",
        (true, _, false) => ">",
        (_, true, true) => "<=",
        (_, true, false) => "<",
        _ => "",
    };
    let meant = field_that_takes(value).unwrap_or_else(|| format!("{field}:{operator}{nearest}"));
    Some(format!("unknown value \"{}\" for {field}; did you mean \"{meant}\"?", text::one_line(value)))
}

/// "is:undecided" for `undecided`.
fn field_that_takes(value: &str) -> Option<String> {
    let has_word =
        |field: &Field| words_of(*field).iter().any(|word| text::keyword(word) == text::keyword(value));
    ENUMERATED.into_iter().find(has_word).map(|field| format!("{field}:{}", value.to_lowercase()))
}

fn takes(field: Field, value: &str) -> bool {
    words_of(field).iter().any(|word| text::keyword(word).starts_with(&text::keyword(value)))
}

/// Empty for a field that takes any text.
fn words_of(field: Field) -> Vec<String> {
    fn all<T: IntoEnumIterator + ToString>() -> Vec<String> {
        T::iter().map(|word| word.to_string()).collect()
    }
    match field {
        Field::Verdict => [all::<VerdictKind>(), vec!["lead".into(), "candidate".into()]].concat(),
        Field::Severity | Field::Priority => all::<Severity>(),
        Field::Decision => all::<State>(),
        Field::Standing => all::<Standing>(),
        Field::Poc => POC_VALUES.map(String::from).into(),
        Field::Kind => all::<BlockerKind>(),
        Field::Is => IS_VALUES.map(String::from).into(),
        Field::Change => all::<Change>(),
        _ => Vec::new(),
    }
}
