//! The records against the source.

use std::os::unix::fs::symlink;

use super::*;

impl Shop {
    fn cite(&self, file: &str, line: u32) {
        self.edit_record(CART, |record| {
            record["evidence"][0] = json!({"file": file, "line": line, "description": "Here."})
        });
    }

    fn write_source(&self, file: &str, content: &str) {
        self.workspace.write(&format!("shop/target/{file}"), content);
    }
}

#[test]
fn a_line_must_exist_at_the_commit_whatever_the_tree_holds_today() {
    let mut shop = Shop::new();
    let files = [
        ("ended", "a\r\nb\r\n", 2),
        ("with a space missing", "a\nb", 2),
        ("app/[id]/é.ts", "a\n\n\n", 3),
        ("empty", "", 1),
    ];
    files.iter().for_each(|(file, content, _)| shop.write_source(file, content));
    shop.commit();
    for (file, _, last) in files {
        shop.write_source(file, &"\n".repeat(50));
        shop.cite(file, last);
        assert_eq!(shop.found(), NOTHING);
        shop.cite(file, last + 1);
        let item = shop.only("warning citation", &format!("line {} of \"{file}\"", last + 1));
        assert_eq!(
            (shop.text_at(&item), item.subject),
            ((last + 1).to_string(), Subject::Record(CART.into()))
        );
    }
}

#[test]
fn a_file_must_exist_at_the_commit() {
    let mut shop = Shop::new();
    shop.write_source("later.py", "a\n");
    fs::remove_file(shop.target().join("shop/cart.py")).unwrap();
    assert_eq!(shop.found(), NOTHING);
    for (file, words) in [
        ("later.py", "does not exist at"),
        ("no such 12", "does not exist at"),
        ("shop", "is a directory at"),
    ] {
        shop.cite(file, 1);
        let item = shop.only("warning citation", words);
        assert_eq!(shop.text_at(&item), format!("{file:?}"));
    }
    shop.cite("shop/cart.py/below", 1);
    shop.only("warning citation", "does not exist at");
}

#[test]
fn the_target_may_be_a_directory_of_its_repository() {
    let mut shop = Shop::new();
    shop.write_source("sub/only.py", "a\n");
    shop.commit();
    shop.set("target", json!(shop.target().join("sub")));
    shop.cite("only.py", 1);
    let cited = shop.workspace.run(RUN).records().iter().flat_map(|record| record.citations()).count();
    assert_eq!(shop.found(), vec!["warning citation"; cited - 1]);
}

#[test]
fn a_link_in_the_commit_is_followed_and_what_git_cannot_see_is_unevaluated() {
    let mut shop = Shop::new();
    shop.write_source("unfetched.py", "only here\n");
    symlink("shop", shop.target().join("alias")).unwrap();
    symlink("../run-1/REPORT.md", shop.target().join("out")).unwrap();
    git(&shop.target(), &["add", "."]);
    git(
        &shop.target(),
        &["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor/lib", "1".repeat(40))],
    );
    shop.commit_index();
    let blob = git(&shop.target(), &["rev-parse", "HEAD:unfetched.py"]);
    fs::remove_file(shop.target().join(".git/objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    shop.cite("alias/cart.py", 5);
    assert_eq!(shop.found(), NOTHING);
    for (file, words) in
        [("vendor/lib/a.c", "submodule"), ("out", "link"), ("unfetched.py", "not in this clone")]
    {
        shop.cite(file, 1);
        shop.only("unevaluated citation", words);
    }
    shop.cite("../run-1/REPORT.md", 1);
    assert_eq!(shop.found(), ["error path", "unevaluated citation"]);
}

#[test]
fn without_the_checkout_or_the_commit_nothing_is_blamed_and_nothing_passes() {
    let mut shop = Shop::new();
    shop.cite("absent.py", 1);
    shop.set("source_ref", json!("abcdef12"));
    shop.only("unevaluated citation", "does not hold that commit (abcdef1)");
    shop.set("source_ref", json!(null));
    shop.only("unevaluated citation", "records no commit");
    shop.set("target", json!("C:/work/shop"));
    shop.only("unevaluated citation", "--target");
}

#[test]
fn a_dirty_audit_is_blamed_only_for_what_neither_the_commit_nor_the_tree_holds() {
    let mut shop = Shop::new();
    shop.set("source_dirty", json!(true));
    shop.cite("new.py", 2);
    shop.only("warning citation", "was dirty");
    shop.write_source("new.py", "a\nb\n");
    shop.only("unevaluated citation", "changes that no commit holds");
}

#[test]
fn a_target_without_git_is_checked_as_it_stands() {
    let mut shop = Shop::new();
    fs::remove_dir_all(shop.target().join(".git")).unwrap();
    shop.only("unevaluated citation", "working tree");
    shop.set("source_ref", json!("no-vcs"));
    assert_eq!(shop.found(), NOTHING);
    for (file, words) in
        [("shop/cart.py", "lines in the working tree"), ("absent.py", "does not exist in the working tree")]
    {
        shop.cite(file, 5000);
        shop.only("warning citation", words);
    }
}
