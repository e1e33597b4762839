use proptest::prelude::*;
use serde_json::{Value, json};

use super::tree::Node;
use super::treemap::{Area, Grain};
use super::*;
use crate::audit::source::tests::git;
use crate::testing::{Workspace, seeded};

struct Audit(Workspace);

impl Audit {
    /// Each file with so many lines.
    fn of(files: &[(&str, usize)]) -> Self {
        let workspace = Workspace::new();
        files.iter().for_each(|(name, lines)| workspace.write(&format!("src/{name}"), "x\n".repeat(*lines)));
        workspace.write("x/run-1/findings.json", "[]");
        let audit = Self(workspace);
        audit.at(None);
        audit
    }

    fn at(&self, commit: Option<&str>) {
        let metadata = json!({"target": self.0.at("src"), "source_ref": {"commit": commit}});
        self.0.write("x/run-1/run-metadata.json", metadata.to_string());
    }

    fn commit(&self) {
        for arguments in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "a"]] {
            git(&self.0.at("src"), arguments);
        }
        self.at(Some(&git(&self.0.at("src"), &["rev-parse", "HEAD"])));
    }

    fn coverage(&self, units: Value) -> Coverage {
        self.0.write("x/run-1/coverage-ledger.json", units.to_string());
        self.try_coverage().unwrap()
    }

    fn try_coverage(&self) -> Result<Coverage, Unknown> {
        let (run, session) = (self.0.run("x/run-1"), self.0.session());
        Coverage::of(&run, &session.decisions(&run), &session.target(&run), &mut TreeCache::default())
    }
}

fn checked(paths: &[&str]) -> Value {
    json!([{"coverage_id": "u", "status": "covered", "reviewed_paths": paths}])
}

fn states(coverage: &Coverage) -> Vec<String> {
    let state = |(id, node): (NodeId, &Node)| Some(format!("{} {}", node.path, coverage.attention(id)?));
    coverage.tree.nodes().filter_map(state).collect()
}

#[test]
fn a_covered_unit_makes_no_file_cited_that_its_checks_do_not_name() {
    let audit =
        Audit::of(&[("a/named", 10), ("a/other", 20), ("b/deep/x", 30), ("c", 15), ("d/x", 20), ("e", 5)]);
    let coverage = audit.coverage(json!([
        {"coverage_id": "1", "status": "covered", "starting_paths": [".", "a", "c"], "reviewed_paths": ["a/named", "b/"]},
        {"coverage_id": "2", "status": "out_of_scope", "starting_paths": ["d"]},
        {"coverage_id": "3", "status": "deferred", "attempts": [{"local_checks": [{"reviewed_paths": ["e"]}]}]},
    ]));
    assert_eq!(
        states(&coverage),
        ["a/named cited", "a/other assigned", "b/deep/x assigned", "c assigned", "d/x unseen", "e cited"]
    );
    assert_eq!(coverage.total().summary(), "15% of 100 lines, in 2 of 6 files");
    let gaps = Vec::from_iter(coverage.gaps().into_iter().map(|id| coverage.tree[id].path.raw()));
    assert_eq!(gaps, ["b", "a/other", "d", "c"]);
}

#[test]
fn a_record_counts_where_its_sink_is_and_cites_the_rest() {
    let audit = Audit::of(&[("a", 1), ("b", 1), ("c", 1), ("d", 1)]);
    let record = |verdict, files: &[&str]| {
        let trace = Vec::from_iter(files.iter().map(|file| json!({"file": file, "line": 1})));
        json!({"verdict": verdict, "fingerprint": verdict, "title": "t", "trace": trace})
    };
    let records =
        [record("confirmed", &["a", "b"]), record("needs_validation", &["c"]), record("rejected", &["d"])];
    audit.0.write("x/run-1/findings.json", json!(records).to_string());
    let coverage = audit.coverage(json!([]));
    assert_eq!(states(&coverage), ["a cited", "b finding", "c lead", "d cited"]);
    assert_eq!(coverage.total().records(), "1 real, 1 open");
}

#[test]
fn the_usual_spellings_of_a_path_are_placed_and_the_others_are_named() {
    let audit = Audit::of(&[("a/b c.py", 1), ("a:1", 1), ("a-b", 1)]);
    let absolute = audit.0.at("src/a/b c.py").to_str().unwrap().to_owned();
    for spelling in
        ["./a/b c.py", "a/b c.py:3-9", "a/b c.py#L3", "a\\b c.py", " a//b c.py (parser)", &absolute]
    {
        let coverage = audit.coverage(checked(&[spelling]));
        assert_eq!(states(&coverage), ["a/b c.py cited", "a-b unseen", "a:1 unseen"], "{spelling}");
    }
    let coverage = audit.coverage(checked(&["a:1", "a/*.py", "/a-b", "../src/a-b", "gone.py"]));
    assert_eq!(states(&coverage), ["a/b c.py assigned", "a-b unseen", "a:1 cited"]);
    assert_eq!(
        Vec::from_iter(coverage.unplaced.iter().map(|it| it.raw())),
        ["../src/a-b", "/a-b", "gone.py"]
    );
}

#[test]
fn lines_are_those_of_the_audited_commit() {
    let audit = Audit::of(&[("a", 10), ("removed", 30), ("package-lock.json", 900)]);
    audit.0.write("src/picture", b"\x89PNG\0\n\n");
    audit.0.write("src/wide", b"\xFF\xFEa\0\n\0b\0");
    audit.0.write("src/unfinished", "a\r\nb");
    std::os::unix::fs::symlink("/etc", audit.0.at("src/link")).unwrap();
    let today = audit.coverage(checked(&["a"]));
    assert_eq!(today.caveats, ["Lines are those of the working tree, because the run records no commit."]);

    audit.commit();
    audit.0.write("src/a", "one line\n");
    audit.0.write("src/added", "one line\n");
    std::fs::remove_file(audit.0.at("src/removed")).unwrap();
    let audited = audit.coverage(checked(&["a"]));
    assert_eq!((audited.total(), audited.caveats.len()), (today.total(), 0));
    assert_eq!(audited.total().summary(), "22% of 44 lines, in 1 of 4 files");
    let uncounted = Vec::from_iter(audited.tree.nodes().filter_map(|(_, node)| node.uncounted()));
    assert_eq!(uncounted, [Uncounted::LockFile, Uncounted::Binary]);

    audit.at(Some("0123abc"));
    audit.0.write("src/.git/info/exclude", "added\n");
    let without_commit = audit.coverage(checked(&["a"]));
    assert_eq!(without_commit.total().summary(), "20% of 5 lines, in 1 of 3 files");
    assert!(without_commit.caveats[0].contains("does not hold that commit"), "{:?}", without_commit.caveats);
}

#[test]
fn without_a_ledger_or_a_target_it_is_unknown() {
    let audit = Audit::of(&[("a", 1)]);
    assert_eq!(audit.try_coverage().unwrap_err().to_string(), "no coverage-ledger.json");
    audit.coverage(json!([]));
    std::fs::remove_dir_all(audit.0.at("src")).unwrap();
    assert!(audit.try_coverage().unwrap_err().to_string().ends_with("name the checkout with --target"));
}

#[test]
fn a_small_share_is_neither_rounded_away_nor_left_out_of_a_bar() {
    let coverage = Audit::of(&[("large", 999), ("small", 1)]).coverage(checked(&["large"]));
    let total = coverage.total();
    assert_eq!([total.share(Attention::is_cited), total.share(|it| !it.is_cited())], ["99%", "<1%"]);
    assert_eq!(total.divide(10), [(Attention::Cited, 9), (Attention::Unseen, 1)]);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn directories_sum_their_files_and_tiles_cover_the_area_once(
        files in prop::collection::btree_map("([ab]/|a-b/){0,3}[cd]", 1..50usize, 1..20),
        width in 1..90u16,
        height in 1..30u16,
    ) {
        let listed = Vec::from_iter(files.iter().map(|(name, lines)| (name.as_str(), *lines)));
        let coverage = Audit::of(&listed).coverage(checked(&[listed[0].0]));
        for (id, node) in coverage.tree.nodes() {
            let inside = files.iter().filter(|(name, _)| std::path::Path::new(name).starts_with(node.path.raw()));
            prop_assert_eq!(coverage.tally(id).all_lines(), inside.map(|(_, lines)| *lines as u64).sum::<u64>());
            prop_assert_eq!(coverage.tree.find(node.path.raw()), Some(id));
        }
        let grain = Grain { min_width: 8, min_height: 2, aspect: 2 };
        let tiles = coverage.treemap(SourceTree::ROOT, Area { x: 0, y: 0, width, height }, grain);
        let cells = |it: Area| (it.x..it.x + it.width).flat_map(move |x| (it.y..it.y + it.height).map(move |y| (x, y)));
        let mut covered = Vec::from_iter(tiles.iter().flat_map(|tile| cells(tile.area)));
        covered.sort_unstable();
        prop_assert_eq!(covered, Vec::from_iter(cells(Area { x: 0, y: 0, width, height })));
        prop_assert_eq!(&tiles.iter().map(|tile| &tile.tally).sum::<Tally>(), coverage.total());
    }
}
