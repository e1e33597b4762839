//! What the deck relies on from one check to the next.

use super::*;

#[test]
fn a_missing_file_is_an_error_only_in_a_complete_run() {
    let mut shop = Shop::new();
    fs::remove_file(shop.path(FINDINGS)).unwrap();
    assert_eq!(shop.found(), ["error file", "unevaluated file"]);
    shop.set("run_status", json!("green"));
    assert_eq!(shop.found(), ["unevaluated file", "unevaluated metadata"]);
    shop.set("run_status", json!("in_progress"));
    assert_eq!((shop.found().len(), shop.report().is_valid()), (0, None));
}

#[test]
fn the_last_good_content_of_a_broken_file_proves_nothing() {
    for (file, expected) in [
        (LEDGER, [(Level::Error, Rule::Syntax), (Level::Unevaluated, Rule::File)]),
        (FINDINGS, [(Level::Error, Rule::Syntax), (Level::Unevaluated, Rule::File)]),
        (METADATA, [(Level::Warning, Rule::Metadata), (Level::Unevaluated, Rule::Metadata)]),
    ] {
        let mut shop = Shop::new();
        let before = shop.workspace.run(RUN);
        assert_eq!(shop.found(), NOTHING);
        fs::write(shop.path(file), "[{").unwrap();
        let report = shop.checker.check(&before.reload(), &Target::of(&before, None));
        assert_eq!(Vec::from_iter(report.items.iter().map(|item| (item.level, item.rule))), expected);
    }
}

#[test]
fn what_did_not_change_is_not_read_again() {
    let mut shop = Shop::new();
    let run = shop.workspace.run(RUN);
    let target = Target::of(&run, None);
    let first = shop.checker.check(&run, &target);
    fs::remove_dir_all(shop.workspace.at(RUN)).unwrap();
    fs::remove_dir_all(shop.target().join(".git/objects")).unwrap();
    assert_eq!(shop.checker.check(&run, &target), first);
    assert_ne!(Checker::default().check(&run, &target), first);
    assert_eq!(shop.checker.check(&run.reload(), &target).is_valid(), None);
}

#[test]
fn a_file_caught_between_two_writes_of_the_same_content_recovers() {
    let mut shop = Shop::new();
    let (run, content) = (shop.workspace.run(RUN), fs::read(shop.path(LEDGER)).unwrap());
    fs::write(shop.path(LEDGER), "").unwrap();
    assert_eq!(shop.checker.check(&run, &Target::of(&run, None)).is_valid(), Some(false));
    fs::write(shop.path(LEDGER), content).unwrap();
    assert_eq!(shop.found(), NOTHING);
}

#[test]
fn an_item_keeps_its_key_when_its_record_moves() {
    let mut shop = Shop::new();
    shop.set("run_status", json!("in_progress"));
    shop.edit_record(CART, |record| record["confidence"] = json!({}));
    let before = shop.report().items;
    shop.edit(FINDINGS, |records| drop(items(records).remove(0)));
    let after = shop.report().items;
    assert_ne!(before[0].place, after[0].place);
    assert_ne!(before[0].key, before[1].key);
    assert_eq!([&before[0].key, &before[1].key], [&after[0].key, &after[1].key]);
}

#[test]
fn an_error_points_at_the_record_that_the_deck_shows() {
    let mut shop = Shop::new();
    shop.set("run_status", json!("in_progress"));
    shop.edit(FINDINGS, |records| {
        let first = records[0].clone();
        items(records).insert(0, first);
    });
    assert_eq!(
        shop.only("error duplicate", "$[0].fingerprint").subject,
        Subject::Record(format!("{LEAD}~2").into())
    );
    shop.edit(FINDINGS, |records| records[0] = json!(7));
    assert_eq!(shop.only("error type", "found 7").subject, Subject::Document(FINDINGS.into()));
}

#[test]
fn a_flood_is_cut_short_and_says_so() {
    let mut shop = Shop::new();
    let unit = |index| json!({"coverage_id": format!("u{index}"), "status": "planned"});
    shop.edit(LEDGER, |units| items(units).extend((0..MAX_LISTED + 5).map(unit)));
    let report = shop.report();
    assert_eq!(
        [Level::Error, Level::Warning, Level::Unevaluated].map(|it| report.at(it).count()),
        [MAX_LISTED, MAX_LISTED, 2]
    );
}
