//! The oracle and the template that a record's words suggest.

use regex::RegexBuilder;

use super::Kind;
use crate::audit::run::findings::Finding;
use crate::review::poc::OracleKind;

/// The first row that matches wins.
const ORACLE_CUES: &[(OracleKind, &str)] = &[
    (
        OracleKind::Crash,
        "(heap|stack|buffer).?overflow|out.of.bounds|over.?read|use.after.free|double.free|null.(pointer|deref)|segfault|memory.corruption",
    ),
    (
        OracleKind::Hang,
        r"redos|backtrack|(infinite|endless).loop|quadratic|exponential|\bhangs?\b|cpu.exhaustion",
    ),
    (
        OracleKind::Memory,
        "memory.exhaustion|out.of.memory|(zip|decompression|xml).bomb|unbounded.(alloc|memory|buffer|read)|billion.laughs",
    ),
    (
        OracleKind::Match,
        r"\brace\b|replay|\bxss\b|innerhtml|redirect after|open.redirect|\bcors\b|throttl|rate.limit|formula|pollution",
    ),
    (
        OracleKind::Write,
        r"(command|code|shell|template|header).(injection|execution)|\brce\b|deseriali[sz]|pickle|arbitrary.(file.write|objects)|overwrit|zip.?slip|mass.assignment|\bcsrf\b|forge[sd]?\b|unsigned|line.breaks",
    ),
    (
        OracleKind::Leak,
        r"\bsqli?\b|traversal|\bssrf\b|\bxxe\b|\bidor\b|tenant|disclos|leak|expos|password.hash|owner.check|escapes|internal.hosts|access.control|authori[sz]ation|bypass|impersonat|another.(user|customer|account)",
    ),
];

const HTTP_CUES: &str = r"(?-i:\b(GET|POST|PUT|PATCH|DELETE)) /|\bcurl\b|\bendpoints?\b|\broutes?\b|\bhttp (request|handler|server|api)";
const TEST_CUES: &str =
    r"\b(unit|regression|integration|add a|write a|new) test\b|\b(go|cargo|npm) test\b|pytest";

fn mentions(cues: &str, text: &str) -> bool {
    RegexBuilder::new(cues).case_insensitive(true).build().is_ok_and(|cues| cues.is_match(text))
}

/// The fingerprint and the title count before the longer texts. `match` can prove anything, though weakly.
pub fn oracle(record: &Finding) -> OracleKind {
    let head = format!("{} {}", record.fingerprint.raw(), record.title.raw());
    let body = record.root_cause.iter().chain(&record.description).map(|it| it.raw());
    let cued = |text: &str| ORACLE_CUES.iter().find(|(_, cues)| mentions(cues, text)).map(|(kind, _)| *kind);
    [head.as_str()].into_iter().chain(body).find_map(cued).unwrap_or(OracleKind::Match)
}

/// `quotation` is the record's title, plan and trace.
pub fn kind(quotation: &str) -> Kind {
    match quotation {
        _ if mentions(HTTP_CUES, quotation) => Kind::Http,
        _ if mentions(TEST_CUES, quotation) => Kind::Test,
        _ => Kind::Library,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Workspace;

    #[test]
    fn the_samples_records_get_a_fitting_oracle() {
        let workspace = Workspace::with("shop");
        let run = workspace.run("shop/run-2");
        for (fingerprint, expected) in [
            ("orders/search/tenant-id-from-body", OracleKind::Leak),
            ("catalog/search/sort-interpolated-into-order-by", OracleKind::Leak),
            ("media/fetch/denylist-misses-internal-hosts", OracleKind::Leak),
            ("exports/import/yaml-full-loader", OracleKind::Write),
            ("payments/webhook/unsigned-when-key-unset", OracleKind::Write),
            ("orders/refund/check-then-credit-race", OracleKind::Match),
            ("cart/add_item/negative-quantity-lowers-total", OracleKind::Match),
        ] {
            assert_eq!(oracle(run.record(&fingerprint.into()).unwrap()), expected, "{fingerprint}");
        }
    }

    #[test]
    fn a_plan_suggests_its_template() {
        assert_eq!(kind("Send POST /reset with no cookie"), Kind::Http);
        assert_eq!(kind("Add a test to the auth package"), Kind::Test);
        assert_eq!(kind("Call parse, and get / as the result"), Kind::Library);
    }
}
