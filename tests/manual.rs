//! The manual's links lead somewhere, and the source paths that it names exist.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let directories = ["", "docs", "docs/getting-started", "docs/guides", "docs/reference"];
    let entries = directories.into_iter().flat_map(|it| fs::read_dir(root().join(it)).unwrap());
    entries
        .map(|it| it.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .collect()
}

/// Whether a heading of the page has this anchor, as GitHub makes them.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    let mut headings = text.lines().filter_map(|line| line.strip_prefix('#'));
    headings.any(|heading| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || *it == '-').eq(anchor.chars())
    })
}

#[test]
fn every_link_and_source_path_exists() {
    let (mut faults, mut checked) = (Vec::new(), 0);
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let exists = match &event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains("://") =>
                {
                    let (file, anchor) = dest_url.split_once('#').unwrap_or((dest_url, ""));
                    let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                    target.exists() && (anchor.is_empty() || has_anchor(&target, anchor))
                }
                Event::Code(code) if code.starts_with("src/") && !code.contains("NAME") => {
                    root().join(&**code).exists()
                }
                _ => continue,
            };
            checked += 1;
            faults.extend((!exists).then(|| format!("{}: {event:?}", page.display())));
        }
    }
    assert!(faults.is_empty() && checked > 100, "{checked} checked\n{}", faults.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let (manual, index) = (root().join("docs"), fs::read_to_string(root().join("docs/README.md")).unwrap());
    for page in pages().iter().filter_map(|page| page.strip_prefix(&manual).ok()?.to_str()) {
        assert!(page == "README.md" || index.contains(&format!("]({page})")), "{page}");
    }
}
