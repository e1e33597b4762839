//! What would clear a blocker, guessed from its words.

mod settler;

use std::sync::OnceLock;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use strum::{Display, EnumIter};

pub use self::settler::Settler;
use crate::text::Prose;

#[derive(Debug)]
pub struct Blocker {
    pub text: Prose,
    kinds: OnceLock<Vec<BlockerKind>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, serde::Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum BlockerKind {
    Sandbox,
    Toolchain,
    Promotion,
    Budget,
    Deployment,
    Other,
}

/// Words that settle a kind, and words that only hint at it, separated by `|`. Each matches at the start
/// of a word, and a final space makes it match the whole word.
struct Vocabulary {
    kind: BlockerKind,
    telling: &'static str,
    hinting: &'static str,
}

const VOCABULARIES: [Vocabulary; 6] = [
    Vocabulary {
        kind: BlockerKind::Promotion,
        telling: "promotion|promote|out of scratch",
        hinting: "artifact|link count|per file cap",
    },
    Vocabulary { kind: BlockerKind::Budget, telling: "budget|agent invocation", hinting: "invocation" },
    Vocabulary {
        kind: BlockerKind::Sandbox,
        telling: "sandbox|os enforced|user namespace|network namespace|isolated runner|isolation|cgroup|\
                  no docker|no container|bubblewrap|bwrap|seccomp|source only|target code",
        hinting: "docker|podman|container runtime|be enforced|not enforce|isolated|unshare|cannot be run|\
                  not be executed|execution",
    },
    Vocabulary {
        kind: BlockerKind::Toolchain,
        telling: "node modules|not installed|is installed|module cache|package cache|compiler|toolchain|\
                  emulator|simulator|on path |installing|not vendored|available offline|no runtime|\
                  not present locally|sdk ",
        hinting: "install|dependenc|package|pinned|interpreter|runtime|browser|absent|is missing|fetched",
    },
    Vocabulary {
        kind: BlockerKind::Deployment,
        telling: "deploy|production|prod |staging|visible in source|outside the repository|\
                  not in the repository|not in source|cdn |load balancer|reverse proxy|infrastructure|\
                  ci service|live configuration|waf |iam |egress|ingress",
        hinting: "proxy|gateway|setting|configur|operator|environment variable|scope of|console|dashboard|\
                  firewall|at the edge|hosting|is set |enabled",
    },
    Vocabulary {
        kind: BlockerKind::Other,
        telling: "third party|vendor |intend|product decision|victim|finish reading|is meant to",
        hinting: "provider|unclear",
    },
];

const TELLING: usize = 3;

impl Blocker {
    pub fn new(text: Prose) -> Self {
        Self { text, kinds: OnceLock::new() }
    }

    /// Never empty, and the main kind is first.
    pub fn kinds(&self) -> &[BlockerKind] {
        self.kinds.get_or_init(|| guess(self.text.raw()))
    }

    pub fn kind(&self) -> BlockerKind {
        self.kinds()[0]
    }

    /// "sandbox+toolchain".
    pub fn label(&self) -> String {
        self.kinds().iter().map(ToString::to_string).collect::<Vec<_>>().join("+")
    }
}

impl Serialize for Blocker {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut blocker = serializer.serialize_struct("Blocker", 3)?;
        blocker.serialize_field("text", &self.text)?;
        blocker.serialize_field("kind", &self.kind())?;
        blocker.serialize_field("kinds", self.kinds())?;
        blocker.end()
    }
}

impl BlockerKind {
    /// Whether an operator with a sandbox can clear it without asking anyone.
    pub fn is_local(self) -> bool {
        !matches!(self, Self::Deployment | Self::Other)
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Sandbox => "sandbox missing",
            Self::Toolchain => "toolchain missing",
            Self::Promotion => "evidence not promoted",
            Self::Budget => "budget ran out",
            Self::Deployment => "deployment fact",
            Self::Other => "other",
        }
    }
}

fn guess(text: &str) -> Vec<BlockerKind> {
    let lower = crate::text::shorten(text, 2000).to_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    // "Not installed in the sandbox" names a place, not a missing sandbox.
    let sentence =
        format!(" {} ", words.join(" ")).replace(" in the sandbox ", " ").replace(" sandbox image", "");
    let hits = |phrases: &str| {
        let starts_a_word = |(at, _): (usize, &str)| sentence[..at].ends_with(' ');
        let occurs =
            |phrase: &&str| sentence.contains(phrase) && sentence.match_indices(phrase).any(starts_a_word);
        phrases.split('|').filter(occurs).count()
    };
    let score = |words: &Vocabulary| (hits(words.telling) * TELLING + hits(words.hinting), words.kind);
    let mut scores: Vec<_> = VOCABULARIES.iter().map(score).filter(|(score, _)| *score > 0).collect();
    scores.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let main = scores.first().map_or(BlockerKind::Other, |(_, kind)| *kind);
    let further = scores.into_iter().skip(1).filter(|(score, _)| *score >= TELLING);
    std::iter::once(main).chain(further.map(|(_, kind)| kind)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::BlockerKind::*;
    use super::*;

    #[test]
    fn the_model_labelled_blockers_get_their_kinds() {
        let labels: BTreeMap<String, String> =
            serde_json::from_str(include_str!("../../../tests/fixtures/runs/shop/blocker-kinds.json"))
                .unwrap();
        assert_eq!(labels.len(), 37);
        for (text, kind) in labels {
            assert_eq!(guess(&text)[0].to_string(), kind, "{text}");
        }
    }

    #[test]
    fn one_blocker_may_name_two_kinds() {
        assert_eq!(guess("No OS-enforced sandbox exists, and node_modules is absent."), [Sandbox, Toolchain]);
        assert_eq!(guess("The parser is not installed in the sandbox."), [Toolchain]);
        assert_eq!(guess("sandbox_unavailable"), [Sandbox]);
        assert_eq!(guess("It is hard to reproduce."), [Other]);
    }
}
