//! What a record's words suggest about its harm, and about who can reach it. All of it is a guess.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::audit::run::blocker::wording::{normalize, pattern};
use crate::audit::run::findings::Finding;
use crate::base::text::{self, UntrustedText};

/// A reason in words, and how far it moves a lead up the list.
pub type Cue = (&'static str, i32);

/// For a record that names no known harm, as one in another language may not.
pub const UNKNOWN_HARM: i32 = 4;

/// The start of a description says what it is about. The rest tends to list what does not happen.
const MAX_CHARACTERS: usize = 400;

/// The first that matches counts, so a narrow kind comes before one whose words it shares.
const HARMS: &[(Cue, &[&str])] = &[
    (
        ("weak hardening", 1),
        &[
            "defen[cs]e in depth|hardening|security headers?|clickjack*|self xss|wildcard injection|(verbose|detailed|raw) errors?|traceback|stack traces?",
            "(missing|no|weak|lacks?) ~(csp|content security policy|hsts)",
        ],
    ),
    (
        ("code execution", 9),
        &[
            "rce|(code|command|shell) (execution|injection)|(execut*|runs?) (of )?arbitrary|template injection|ssti|sandbox escape",
            "deseriali*|pickle|unseriali*|yaml ~load*|eval|shell true|buffer overflow|use after free|out of bounds write",
        ],
    ),
    (
        ("SQL sink", 9),
        &["sqli|(no)?sql injection|(into|in|raw) (\\w+ )?(no)?sql|order by|(ldap|xpath|query) injection"],
    ),
    (
        ("script injection", 5),
        &["xss|cross site scripting|innerhtml|(html|script|markup) injection|unescaped|javascript urls?"],
    ),
    (
        ("cross-site request", 3),
        &[
            "csrf|xsrf|cors|cross site request|samesite|postmessage|origin ~(unchecked|check*)|(any|unchecked) origin",
        ],
    ),
    (("guessing not limited", 3), &["brute forc*|rate limit*|throttl*|lockout|enumerat*|timing"]),
    (
        ("authentication bypass", 8),
        &[
            "(auth|authentication|login|mfa|2fa|otp|signature) bypass*|bypass* ~(auth|authentication|login|mfa|2fa|otp)",
            "takeover|take over|impersonat*|forge|forged|forgeable|unsigned|(without|no|missing|skips?) signature",
        ],
    ),
    (
        ("known secret", 7),
        &[
            "(hard ?coded|default|committed|fallback|literal|leak*|expos*|plaintext) ~(secrets?|credentials?|passwords?|keys?|tokens?)",
            "(secrets?|credentials?|passwords?|keys?|tokens?) ~(hard ?coded|committed|leak*|exposed)",
        ],
    ),
    (
        ("file path sink", 7),
        &[
            "traversal|zip slip|lfi|xxe|arbitrary files?|symlinks?|(escap*|leaves?|outside) ~(folder|directory)|extractall",
        ],
    ),
    (
        ("missing access check", 7),
        &[
            "idor|bola|rls|rbac|privilege escalation|escalat*|mass assignment|cross (tenant|user|account|org*)|(any|another|other|every) (tenant|user|account|customer|org*)s?",
            "(no|missing|without|lacks?|skips?|broken) ~(owner|ownership|tenant|role|permission|authori[sz]ation|authz|auth|authentication|access control)",
        ],
    ),
    (("server-side request", 6), &["ssrf|server side request|internal (hosts?|address*|network|services?)"]),
    (
        ("money at stake", 6),
        &["payments?|refund*|price|prices|coupons?|balance|wallet|billing|payouts?|double spend*"],
    ),
    (
        ("build or release", 4),
        &["supply chain|unpinned|pull request target|github actions?|dependency confusion"],
    ),
    (("open redirect", 2), &["redirect*"]),
    (
        ("session or token handling", 4),
        &["revo[kc]*|sessions?|reset|replay*|jwt|oauth|cookies?|tokens?|logout"],
    ),
    (
        ("denial of service", 2),
        &[
            "dos|redos|denial of service|exhaust*|unbounded|backtrack*|crash*|panics?|bomb|amplif*|(size|page|pixel|depth) limit",
        ],
    ),
    (("data exposure", 4), &["disclos*|leak*|expos*|pii"]),
];

const ACCESS: &[(Cue, &[&str])] = &[
    (
        ("needs a foothold", -2),
        &[
            "compromised|malicious (dependency|package|admin*)|local (attacker|user|process)|physical access|man in the middle|mitm|same host",
        ],
    ),
    (
        ("no login needed", 3),
        &[
            "unauth|unauthenticated|anonymous*|pre auth*|anyone|guests?|public (\\w+ )?(endpoint|route|api|form)",
            "(no|without|missing) (any )?(login|authentication|auth|account|sign in|signing in)|no (role|session|credentials?) (is |are )?(required|needed)",
        ],
    ),
    (
        ("needs a privileged role", -1),
        &[
            "^(an? |the |any )?(authenticated )?(admin|administrator|owner|staff|operator|maintainer|moderator)s?",
            "requires? ~(admin*|owner|staff)|(admin*|owner|staff) (role|only)",
        ],
    ),
];

struct Table(Vec<(Cue, Regex)>);

impl Table {
    fn of(rows: &[(Cue, &[&str])]) -> Self {
        Self(rows.iter().map(|(cue, phrases)| (*cue, pattern(phrases))).collect())
    }

    /// From the first of `texts` that has any cue.
    fn find<'a>(&self, texts: impl IntoIterator<Item = Option<&'a UntrustedText>>) -> Option<Cue> {
        texts.into_iter().flatten().find_map(|words| {
            let words = normalize(&text::shorten(words.raw(), MAX_CHARACTERS));
            self.0.iter().find(|(_, phrases)| phrases.is_match(words.as_bytes())).map(|(cue, _)| *cue)
        })
    }
}

pub fn harm(record: &Finding) -> Option<Cue> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table::of(HARMS));
    // A fingerprint often names the kind of fault where the title tells the story.
    let names = format!("{} ; {}", record.fingerprint.raw(), record.title.raw()).into();
    let sink = record.trace.last().and_then(|step| step.description.as_ref());
    TABLE.find([Some(&names), record.root_cause.as_ref(), sink, record.description.as_ref()])
}

pub fn access(record: &Finding) -> Option<Cue> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table::of(ACCESS));
    let entry = record.trace.first().and_then(|step| step.description.as_ref());
    TABLE.find([Some(&record.title), entry, record.description.as_ref()])
}
