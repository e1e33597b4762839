//! Each check across files, tripped and not, on a sample run that starts out clean.

mod checker;
mod citations;
mod ledger;
mod reports;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::*;
use crate::audit::run::layout::{self, FINDINGS, LEDGER, METADATA};
use crate::audit::source::tests::git;
use crate::testing::Workspace;

const RUN: &str = "shop/run-1";
/// Confirmed as medium, by `verifier-04`, with the artifact below.
const CART: &str = "cart/add_item/negative-quantity-lowers-total";
const ARTIFACT: &str = "agents/verifier-04/artifacts/cart.txt";
const LEAD: &str = "admin/impersonate/no-tenant-check";
const NOTHING: [&str; 0] = [];

/// The finished shop run, with its target committed.
struct Shop {
    workspace: Workspace,
    checker: Checker,
}

impl Shop {
    fn new() -> Self {
        let shop = Self { workspace: Workspace::with("shop"), checker: Checker::default() };
        git(&shop.target(), &["init"]);
        shop.commit();
        shop
    }

    fn target(&self) -> PathBuf {
        self.workspace.at("shop/target")
    }

    fn path(&self, file: &str) -> PathBuf {
        self.workspace.at(RUN).join(file)
    }

    /// Commits the target, as what was audited.
    fn commit(&self) {
        git(&self.target(), &["add", "."]);
        self.commit_index();
    }

    fn commit_index(&self) {
        git(&self.target(), &["commit", "-m", "audited"]);
        self.set("source_ref", json!(git(&self.target(), &["rev-parse", "HEAD"])));
        self.set("target", json!(self.target()));
    }

    fn set(&self, key: &str, value: Value) {
        self.edit(METADATA, |metadata| metadata[key] = value);
    }

    /// The file keeps its time, so that no report falls behind it.
    fn edit(&self, file: &str, change: impl FnOnce(&mut Value)) {
        let modified = self.path(file).metadata().unwrap().modified().unwrap();
        self.workspace.edit(&format!("{RUN}/{file}"), change);
        File::open(self.path(file)).unwrap().set_modified(modified).unwrap();
    }

    fn edit_record(&self, fingerprint: &str, change: impl FnOnce(&mut Value)) {
        self.edit(FINDINGS, |all| {
            change(items(all).iter_mut().find(|it| it["fingerprint"] == fingerprint).unwrap())
        });
    }

    /// Changes each unit that produced `fingerprint`.
    fn edit_units(&self, fingerprint: &str, change: impl FnMut(&mut Value)) {
        let produced =
            |unit: &&mut Value| unit["result_fingerprints"].as_array().unwrap().contains(&json!(fingerprint));
        self.edit(LEDGER, |all| items(all).iter_mut().filter(produced).for_each(change));
    }

    fn backdate(&self, file: &str, seconds: u64) {
        File::open(self.path(file))
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(seconds))
            .unwrap();
    }

    fn report(&mut self) -> Report {
        let run = self.workspace.run(RUN);
        self.checker.check(&run, &Target::of(&run, None))
    }

    /// "warning citation", for each item.
    fn found(&mut self) -> Vec<String> {
        self.report().items.iter().map(|item| format!("{} {}", item.level, item.rule)).collect()
    }

    /// The only item, which is as `found` and says `words`.
    #[track_caller]
    fn only(&mut self, found: &str, words: &str) -> Item {
        let mut report = self.report();
        let is_expected =
            |it: &Item| format!("{} {}", it.level, it.rule) == found && it.message.raw().contains(words);
        assert!(matches!(&report.items[..], [item] if is_expected(item)), "{report:#?}");
        report.items.remove(0)
    }

    /// The text from an item's place to the end of that line, having checked that its path leads there too.
    #[track_caller]
    fn text_at(&self, item: &Item) -> String {
        let text = fs::read_to_string(self.path(item.place.file.as_ref().unwrap().raw())).unwrap();
        let position = item.place.position.unwrap();
        let rest = text.lines().nth(position.line - 1).unwrap()[position.column - 1..].trim_end_matches(',');
        let pointer = item.place.path.as_ref().unwrap().replace(['$', ']'], "").replace(['[', '.'], "/");
        let value = serde_json::from_str::<Value>(&text).unwrap().pointer(&pointer).unwrap().to_string();
        assert!(value.starts_with(rest), "{value} is not at {rest}");
        rest.into()
    }
}

fn items(list: &mut Value) -> &mut Vec<Value> {
    list.as_array_mut().unwrap()
}

#[test]
fn a_sound_run_has_nothing_against_it() {
    let report = Shop::new().report();
    let files = vec![
        (FileKind::Ledger, Standing::Pass { records: 60 }),
        (FileKind::Findings, Standing::Pass { records: 30 }),
    ];
    assert_eq!(report, Report { files, items: Vec::new(), is_provisional: false });
}

#[test]
fn no_sample_run_is_warned_about_and_each_is_as_valid_as_recorded() {
    for name in ["awkward", "just-started", "legacy", "mid-hunt", "quick-incomplete", "shop", "sloppy"] {
        let workspace = Workspace::with(name);
        for path in workspace.finder().all(None).into_iter().map(|location| location.path) {
            let run = workspace.run(path.to_str().unwrap());
            // Copying may have been slow.
            File::open(path.join(FINDINGS))
                .iter()
                .for_each(|it| it.set_modified(SystemTime::UNIX_EPOCH).unwrap());
            let report = Checker::default().check(&run.reload(), &Err(NoTarget::Unrecorded));
            let expected: Value =
                serde_json::from_slice(&fs::read(path.with_extension("expected.json")).unwrap()).unwrap();
            assert_eq!(report.is_valid(), expected["valid"].as_bool(), "{path:?}");
            assert_eq!(report.at(Level::Warning).next(), None, "{path:?}");
            assert_eq!(report.items.is_empty(), report.is_provisional, "{path:?}");
        }
    }
}

#[test]
fn the_manual_names_every_rule() {
    let manual = include_str!("../../../../docs/reference/validate.md");
    for rule in <Rule as strum::IntoEnumIterator>::iter() {
        assert!(manual.contains(&format!("`{rule}`")), "{rule}");
    }
}
