//! How many agents a run says that it spent. The skill defines no field for it, so each run invents its own.

use crate::audit::run::json::{Kind, Node};
use crate::audit::run::reading::{is_made_of, key_words, whole_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spent {
    pub count: u32,
    /// Some roles were given in words, or not at all.
    pub is_lower_bound: bool,
}

const AGENTS: &str = "agent agents subagent subagents invocation invocations";
const SPENT: &str = "spent used launched spawned invoked dispatched consumed";
const TOTALS: &str =
    "total count counts breakdown usage by role phase calls runs run ids of number num actual";
const ROLES: &str = "recon reconnaissance hunter hunters critic critics verifier verifiers";
const STAGES: &str = "wave final post candidate record";
const NOT_SPENT: &str = "max limit budget planned plan reserve reserved remaining unused note notes";

fn has_any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| list.split(' ').any(|listed| listed == word))
}

impl Spent {
    /// The highest figure that `metadata` gives, in one field or in a field for each role.
    pub fn read(metadata: Node) -> Option<Self> {
        let (mut totals, mut roles) = (Vec::new(), Vec::new());
        for (key, value) in metadata.members() {
            let words = key_words(&key);
            let is_total = has_any(&words, AGENTS) && is_made_of(&words, &[AGENTS, SPENT, TOTALS]);
            if is_total || is_spent_budget(&words) {
                totals.extend(Self::of(value));
            } else if has_any(&words, ROLES) && is_made_of(&words, &[ROLES, STAGES, AGENTS, SPENT, TOTALS]) {
                roles.extend(Self::of(value));
            } else if words == ["budget"] {
                let inner = value.members().filter(|(key, _)| is_spent_budget(&key_words(key)));
                totals.extend(inner.filter_map(|(_, value)| Self::of(value)));
            }
        }
        totals.extend(Self::sum(roles.into_iter().map(Some)).map(|sum| Self { is_lower_bound: true, ..sum }));
        totals.into_iter().max_by_key(|total| (total.count, !total.is_lower_bound))
    }

    /// A number, a sentence that starts with one, a list of agents, or any of these for each role.
    fn of(value: Node) -> Option<Self> {
        let exact = |count| Self { count, is_lower_bound: false };
        match value.kind() {
            Kind::Array => u32::try_from(value.items().count()).ok().map(exact),
            Kind::Object => {
                let members = Vec::from_iter(value.members().map(|(key, value)| (key_words(&key), value)));
                let totals = members.iter().filter(|(words, _)| {
                    (has_any(words, SPENT) || has_any(words, "total count"))
                        && is_made_of(words, &[AGENTS, SPENT, "total count"])
                });
                let parts = members.iter().filter(|(words, _)| !has_any(words, NOT_SPENT));
                let total = totals.filter_map(|(_, value)| whole_number(*value)).max().map(exact);
                total.or_else(|| Self::sum(parts.map(|(_, value)| Self::of(*value))))
            }
            _ => whole_number(value)
                .or_else(|| value.string()?.split_whitespace().next()?.parse().ok())
                .map(exact),
        }
    }

    /// `None` if no part is known.
    fn sum(parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let parts = Vec::from_iter(parts);
        let count = parts.iter().flatten().map(|part| part.count).reduce(u32::saturating_add)?;
        Some(Self { count, is_lower_bound: parts.iter().any(|part| part.is_none_or(|it| it.is_lower_bound)) })
    }
}

fn is_spent_budget(words: &[String]) -> bool {
    has_any(words, SPENT) && is_made_of(words, &[SPENT, AGENTS, "budget total"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::run::json::Document;

    #[test]
    fn a_total_is_found_under_any_name_and_in_any_shape() {
        for (members, expected) in [
            (r#""agent_invocations": 14"#, Some((14, false))),
            (r#""subagentsLaunched": "14 (4 of them recon)""#, Some((14, false))),
            (r#""budget": {"max": 10, "spent": 14}"#, Some((14, false))),
            (r#""agents_spent": {"recon": 4, "hunt": 10, "critic": "the parent did it"}"#, Some((14, true))),
            (r#""agents_used": {"recon": 4, "total": 14}"#, Some((14, false))),
            (r#""agents": {"hunters": ["h1", "h2"], "verifiers": {"phase3": ["v1"]}}"#, Some((3, false))),
            (r#""hunters": 9, "verifiers_phase3": 5"#, Some((14, true))),
            (r#""agents_spent": 8, "phase3_verifiers": 1"#, Some((8, false))),
            (
                r#""agent_plan": {"recon": 4}, "max_agents": 9, "verifiers_reserved": 3, "tokens_used": 7"#,
                None,
            ),
            (r#""agents_spent": "several", "agent_model": 4"#, None),
        ] {
            let json = format!("{{{members}}}");
            let spent = Spent::read(Document::parse(&json).unwrap().root());
            assert_eq!(spent.map(|it| (it.count, it.is_lower_bound)), expected, "{members}");
        }
    }
}
