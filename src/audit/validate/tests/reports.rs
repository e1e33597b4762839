//! The reports against the records.

use super::*;
use crate::audit::run::layout::{FINDINGS_DETAIL, NEEDS_VALIDATION, REPORT};

const CART_TITLE: &str = "A negative quantity lowers the amount due";
const LEAD_TITLE: &str = "An owner can impersonate a user of any tenant";

impl Shop {
    fn reword(&self, report: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path(report)).unwrap();
        fs::write(self.path(report), text.replace(from, to)).unwrap();
    }
}

#[test]
fn a_report_names_each_of_its_records_by_fingerprint_or_by_title() {
    for (report, fingerprint, title) in [
        (REPORT, CART, CART_TITLE),
        (REPORT, LEAD, LEAD_TITLE),
        (FINDINGS_DETAIL, CART, CART_TITLE),
        (NEEDS_VALIDATION, LEAD, LEAD_TITLE),
    ] {
        let mut shop = Shop::new();
        shop.reword(report, fingerprint, &format!("{fingerprint}-another"));
        assert_eq!(shop.found(), NOTHING);
        shop.reword(report, title, "");
        let item = shop.only("warning report-omission", report);
        assert_eq!(item.subject, Subject::Record(fingerprint.into()));
        shop.reword(
            report,
            &format!("{fingerprint}-another"),
            &format!("**{}.**", fingerprint.replace('_', "\\_")),
        );
        assert_eq!(shop.found(), NOTHING);
    }
}

#[test]
fn a_report_without_fingerprints_may_reword_a_title() {
    let mut shop = Shop::new();
    for record in shop.workspace.run(RUN).records() {
        shop.reword(REPORT, record.fingerprint.raw(), "");
    }
    shop.reword(REPORT, LEAD_TITLE, "Owner can **impersonate** any tenant's user");
    assert_eq!(shop.found(), NOTHING);
    shop.reword(REPORT, "Owner can **impersonate** any tenant's user", "");
    shop.only("warning report-omission", LEAD);
}

#[test]
fn a_report_in_another_language_names_a_record_by_a_line_of_its_trace() {
    let shop = Shop::new();
    let run = shop.workspace.run(RUN);
    let named = |report| {
        let named = crate::audit::validate::cross::mentions::named(run.records(), |_| true, report);
        let records = run.records().iter().zip(named).filter(|(_, is_named)| *is_named);
        Vec::from_iter(records.map(|(record, _)| record.fingerprint.raw()))
    };
    assert_eq!(
        named("## Token wiederverwendbar\nSiehe `shop/auth.py:74-76`."),
        ["auth/reset/token-survives-use"]
    );
    assert_eq!(named("Siehe `shop/auth.py:740`."), [""; 0]);
}

#[test]
fn one_mention_of_a_shared_title_does_not_serve_two_records() {
    let mut shop = Shop::new();
    shop.edit_record(LEAD, |record| record["title"] = json!(CART_TITLE));
    shop.reword(REPORT, LEAD, "");
    shop.only("warning report-omission", LEAD);
}

#[test]
fn the_details_need_not_hold_a_low_finding() {
    let mut shop = Shop::new();
    shop.reword(FINDINGS_DETAIL, CART, "");
    shop.reword(FINDINGS_DETAIL, CART_TITLE, "");
    shop.edit_record(CART, |record| record["severity"]["overall_severity"] = json!("low"));
    assert_eq!(shop.found(), NOTHING);
}

#[test]
fn a_report_is_no_older_than_the_records_unless_the_run_goes_on() {
    let mut shop = Shop::new();
    shop.backdate(FINDINGS, 600);
    shop.backdate(REPORT, 601);
    assert_eq!(shop.found(), NOTHING);
    shop.backdate(REPORT, 930);
    assert_eq!(shop.only("warning stale-report", "5m older").subject, Subject::Document(REPORT.into()));
    shop.set("run_status", json!("in_progress"));
    assert_eq!(shop.found(), NOTHING);
}

#[test]
fn the_earlier_format_is_one_error_and_its_reports_come_first() {
    let workspace = Workspace::with("legacy");
    File::open(workspace.at("legacy/run-1/REPORT.md")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let report = Checker::default().check(&workspace.run("legacy/run-1"), &Err(NoTarget::Unrecorded));
    let blamed: Vec<_> =
        report.items.iter().filter(|it| it.level != Level::Unevaluated).map(|it| it.rule).collect();
    assert_eq!(blamed, [Rule::EarlierFormat]);
}

#[test]
fn a_complete_run_gets_time_to_write_its_reports() {
    let mut shop = Shop::new();
    for report in [REPORT, FINDINGS_DETAIL, NEEDS_VALIDATION] {
        fs::remove_file(shop.path(report)).unwrap();
    }
    assert_eq!(shop.found(), ["unevaluated report-omission"; 3]);
    let inventory = shop.workspace.run(RUN).contents.inventory;
    for path in inventory.files.iter().map(|file| &file.path).chain(&inventory.directories) {
        shop.backdate(path.to_str().unwrap(), 16 * 60);
    }
    assert_eq!(shop.found(), ["warning report-omission"; 3]);
}
