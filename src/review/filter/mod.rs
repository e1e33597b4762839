//! The filter language, shared by the deck and the command line: `severity:>=high -path:tests/ "two words"`.

mod mistakes;

use std::borrow::Cow;
use std::cmp::Ordering;

use strum::{Display, EnumString, VariantNames};

use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, Severity};
use crate::audit::run::ledger::Unit;
use crate::base::text::{self, UntrustedText};
use crate::review::triage::{Decisions, Settler};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Field {
    Verdict,
    Severity,
    Priority,
    Decision,
    Standing,
    Poc,
    Assignee,
    Kind,
    Is,
    Status,
    Wave,
    Role,
    Change,
    Fingerprint,
    Title,
    Path,
    Agent,
    Subsystem,
    Surface,
    Boundary,
    Class,
}

pub const HELP: [(&str, &str); 12] = [
    ("word \"two words\"", "Text, in any letter case. A row must match every term."),
    ("-term", "Rows that do not match."),
    ("field:a,b", "Either value. The start of a keyword is enough."),
    ("severity:>=high", "Also priority:, and >, <= and <."),
    ("verdict: decision:", "verdict:lead and verdict:candidate work too."),
    ("standing:", "real, waiting, open, fixed, accepted or dismissed."),
    ("poc:", "A PoC's verdict, or none, ready, outdated, older, unreadable or fixed."),
    (
        "is:",
        "alone, owner, decided, undecided, stale, conflict, waiting, answered, assigned, rated or earlier.",
    ),
    ("kind: assignee:", "A blocker's kind; part of a name."),
    ("title: path:", "Also fingerprint:."),
    ("status: wave:", "Of a unit; also agent:, subsystem:, surface:, boundary: and class:."),
    ("role: change:", "Of an agent, and of a record in a comparison."),
];

/// The values of `is:`.
const IS_VALUES: [&str; 11] = [
    "stale",
    "conflict",
    "decided",
    "undecided",
    "alone",
    "owner",
    "waiting",
    "answered",
    "assigned",
    "rated",
    "earlier",
];

/// The values of `poc:`.
const POC_VALUES: [&str; 11] = [
    "reproduced",
    "flaky",
    "not_reproduced",
    "inconclusive",
    "invalid",
    "none",
    "ready",
    "outdated",
    "unreadable",
    "older",
    "fixed",
];

/// A row's values for one field, or for `None` all its text. A field that does not apply has no values.
pub type Values<'a> = Vec<Cow<'a, str>>;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    terms: Vec<Term>,
    /// The first mistyped field or value. The filter still applies, since it may be half typed.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug)]
struct Term {
    negated: bool,
    field: Option<Field>,
    /// Any one of them is enough. In lower case.
    alternatives: Vec<String>,
}

impl Filter {
    /// Every prefix of a filter is a filter, so that it can be applied while it is typed.
    pub fn parse(input: &str) -> Self {
        let mut filter = Self::default();
        let mut quoted = false;
        let ends_term = |character: char| {
            quoted ^= character == '"';
            character.is_whitespace() && !quoted
        };
        for word in input.split(ends_term) {
            let (negated, word) = word.strip_prefix('-').map_or((false, word), |rest| (true, rest));
            let named = word.split_once(':').filter(|(name, _)| !name.contains('"'));
            let field = named.and_then(|(name, value)| Some((name.parse::<Field>().ok()?, value)));
            filter.doubt = filter.doubt.or_else(|| mistakes::in_term(word));
            let values = field.map_or_else(|| vec![word], |(_, values)| values.split(',').collect());
            let values = values.into_iter().map(|value| value.replace('"', "").to_lowercase());
            let alternatives: Vec<String> = values.filter(|value| !value.is_empty()).collect();
            if !alternatives.is_empty() {
                filter.terms.push(Term { negated, field: field.map(|(field, _)| field), alternatives });
            }
        }
        filter
    }

    /// Why the filter cannot be meant for a list of records.
    pub fn mistake_on_records(&self) -> Option<String> {
        let misapplied = |term: &Term| mistakes::on_records(term.field?, term.alternatives.first()?);
        self.terms.iter().find_map(misapplied).or_else(|| self.doubt.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn matches<'a>(&self, values: impl Fn(Option<Field>) -> Values<'a>) -> bool {
        self.terms.iter().all(|term| {
            let fits =
                |value: &Cow<str>| term.alternatives.iter().any(|wanted| fits(term.field, wanted, value));
            values(term.field).iter().any(fits) != term.negated
        })
    }
}

fn fits(field: Option<Field>, wanted: &str, value: &str) -> bool {
    use Field::*;
    let begins = || text::keyword(value).starts_with(&text::keyword(wanted));
    match field {
        Some(Severity | Priority) => within_bound(wanted, value).unwrap_or_else(begins),
        // It meant `alone` before any other value began so.
        Some(Is) if wanted == "a" => value == "alone",
        Some(Verdict | Decision | Standing | Poc | Kind | Is | Status | Role | Change) => begins(),
        Some(Wave) => wanted == value,
        _ => value.to_lowercase().contains(wanted),
    }
}

/// `None` if `wanted` is no comparison.
fn within_bound(wanted: &str, value: &str) -> Option<bool> {
    let (holds, level) = bound(wanted)?;
    Some(holds(value.parse::<Severity>().ok()?.cmp(&level)))
}

type Comparison = fn(Ordering) -> bool;

/// Reads `>=high` or `<medium`.
fn bound(wanted: &str) -> Option<(Comparison, Severity)> {
    let (operator, level) = wanted.split_at(wanted.find(char::is_alphabetic)?);
    let holds = match operator {
        ">=" => Ordering::is_ge,
        ">" => Ordering::is_gt,
        "<=" => Ordering::is_le,
        "<" => Ordering::is_lt,
        _ => return None,
    };
    Some((holds, level.parse().ok()?))
}

fn raw<'a>(texts: impl IntoIterator<Item = &'a UntrustedText>) -> Values<'a> {
    texts.into_iter().map(|text| text.raw().into()).collect()
}

pub fn words<'a>(words: impl IntoIterator<Item = impl ToString>) -> Values<'a> {
    words.into_iter().map(|word| word.to_string().into()).collect()
}

pub fn record_values<'a>(
    record: &'a Finding,
    run: &'a Run,
    decisions: &'a Decisions,
    field: Option<Field>,
) -> Values<'a> {
    let decision = decisions.of(&record.fingerprint);
    let files = record.citations().filter_map(|citation| citation.file.as_ref());
    match field {
        None => {
            let plans = record.plan().into_iter().flat_map(|plan| plan.local.iter().chain(&plan.deployment));
            let texts = [&record.title, &record.fingerprint].into_iter().chain(files).chain(plans);
            let texts = texts.chain(record.blockers().iter().map(|blocker| &blocker.text));
            let texts = texts.chain(&record.description).chain(&record.root_cause).chain(record.rejection());
            raw(texts.chain(&decision.note))
        }
        Some(Field::Verdict) => {
            words([record.kind().label()].into_iter().chain(record.is_lead().then_some("lead")))
        }
        Some(Field::Severity) => words(record.severity()),
        Some(Field::Priority) => words(decision.priority),
        Some(Field::Decision) => words(decisions.state(&record.fingerprint)),
        Some(Field::Standing) => words(decisions.assess(record).standing),
        Some(Field::Poc) => {
            let finding = decisions.assess(record);
            let besides =
                [finding.has_older_verdict.then_some("older"), finding.has_verified_fix().then_some("fixed")];
            [words([finding.poc_status()]), words(besides.into_iter().flatten())].concat()
        }
        Some(Field::Assignee) => raw(&decision.assignee),
        Some(Field::Kind) => words(record.blockers().iter().flat_map(|blocker| decision.kinds_of(blocker))),
        Some(Field::Is) => {
            let settler = record.is_lead().then(|| decision.settler(record));
            let holds = [
                decision.is_stale(),
                decision.is_in_conflict(),
                decision.is_decided(),
                !decision.is_decided(),
                settler == Some(Settler::You),
                settler.is_some_and(|settler| settler != Settler::You),
                decision.is_waiting(),
                decision.is_answered,
                decision.assignee.is_some(),
                decisions.assess(record).level().is_some(),
                run.record(&record.fingerprint).is_none(),
            ];
            words(IS_VALUES.into_iter().zip(holds).filter(|(_, holds)| *holds).map(|(name, _)| name))
        }
        Some(Field::Fingerprint) => raw([&record.fingerprint]),
        Some(Field::Title) => raw([&record.title]),
        Some(Field::Path) => raw(files),
        Some(Field::Status | Field::Role | Field::Change) => Vec::new(),
        Some(
            Field::Wave | Field::Agent | Field::Subsystem | Field::Surface | Field::Boundary | Field::Class,
        ) => {
            run.producers(&record.fingerprint).into_iter().flat_map(|unit| unit_values(unit, field)).collect()
        }
    }
}

pub fn unit_values(unit: &Unit, field: Option<Field>) -> Values<'_> {
    let paths = unit.starting_paths.iter().chain(&unit.work.reviewed_paths);
    match field {
        None => {
            let labels = [&unit.surface, &unit.boundary, &unit.subsystem, &unit.attack_class].into_iter();
            let texts = labels.chain(&unit.lifecycle).chain(paths).chain(&unit.work.owner);
            raw(texts.chain(&unit.work.unresolved).chain(&unit.work.fingerprints))
        }
        Some(Field::Status) => words([unit.status()]),
        Some(Field::Wave) => words(unit.work.wave),
        Some(Field::Fingerprint) => raw(&unit.work.fingerprints),
        Some(Field::Path) => raw(paths),
        Some(Field::Agent) => raw(unit.all_work().flat_map(|work| work.agents())),
        Some(Field::Subsystem) => raw([&unit.subsystem]),
        Some(Field::Surface) => raw([&unit.surface]),
        Some(Field::Boundary) => raw([&unit.boundary]),
        Some(Field::Class) => raw([&unit.attack_class]),
        Some(_) => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(filter: &str) -> bool {
        Filter::parse(filter).matches(|field| match field {
            None => words(["Tenant id is read from the body", "lib/db.ts:query"]),
            Some(Field::Severity) => words(["high"]),
            Some(Field::Verdict) => words(["needs validation"]),
            Some(Field::Path) => words(["src/my app/orders.py"]),
            Some(_) => Vec::new(),
        })
    }

    #[test]
    fn terms_combine() {
        for filter in [
            "",
            "BODY tenant",
            "\"id is\"",
            "severity:high -path:tests/",
            "Severity:low,high",
            "severity:>=medium severity:<critical",
            "verdict:needs-val",
            "path:\"my app\"",
            "db.ts:query",
            "-wave:2",
        ] {
            assert!(matches(filter), "{filter}");
        }
        for filter in
            ["\"is id\"", "-tenant", "severity:>high", "path:tests/", "verdict:validation", "wave:2"]
        {
            assert!(!matches(filter), "{filter}");
        }
    }

    #[test]
    fn a_half_typed_term_hides_nothing() {
        assert!(["-", "severity:", "\"", "-path:"].into_iter().all(matches));
    }

    #[test]
    fn a_misspelt_field_is_pointed_out() {
        let doubt = Filter::parse("sevrity:high").doubt.unwrap();
        assert!(doubt.starts_with(r#"unknown field "sevrity"; did you mean "severity"?"#), "{doubt}");
        assert_eq!(Filter::parse("lib/db.ts:query").doubt, None);
    }

    #[test]
    fn every_mistyped_value_gets_its_suggestion() {
        for (filter, suggestion) in [
            ("severity:>=hi", "\"severity:>=high\""),
            ("severity:=>high", "\"severity:>=high\""),
            ("severity:high+", "\"severity:>=high\""),
            ("severity:hgih", "\"severity:high\""),
            ("-priority:low,<meduim", "\"priority:<medium\""),
            ("severity: >=high", "no space after a colon"),
            ("severity:high, low", "no space after a colon or a comma"),
            ("severity>=high", "\"severity:>=high\""),
            ("severity=high", "\"severity:high\""),
            ("sev:high", "\"severity\""),
            ("verdict:confimed", "\"verdict:confirmed\""),
            ("kind:sandbx", "\"kind:sandbox\""),
            ("is:open", "\"decision:open\""),
            ("decision:undecided", "\"is:undecided\""),
            ("status:confirmed", "\"verdict:confirmed\""),
            ("change:new", "a record has no change"),
            ("wave:two", "no number"),
        ] {
            let mistake = Filter::parse(filter).mistake_on_records().unwrap_or_default();
            assert!(mistake.contains(suggestion), "{filter}: {mistake}");
        }
        for filter in
            ["Severity:>=HIGH", "is:undecide", "verdict:needs-val,lead", "\"severity=high\"", "a=b", "path:x"]
        {
            assert_eq!(Filter::parse(filter).mistake_on_records(), None, "{filter}");
        }
    }
}
