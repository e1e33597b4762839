//! What must hold for any bytes, as a `poc.toml` and as a patch.

use std::path::Component;

use super::folder::{File, FileSet, Poc};
use super::{patch, spec};
use crate::base::files::OpenDirectory;

pub fn fuzz(input: &[u8]) {
    let file = File { path: spec::FILE.into(), content: input.to_vec(), is_executable: false };
    if let Ok(poc) = Poc::of_files("poc".as_ref(), FileSet(vec![file])) {
        // Naming its record changes nothing that runs.
        let named = poc.naming(&"a/record".into()).expect("a PoC that reads can be stored");
        assert!(named.spec.commands().eq(poc.spec.commands()));
    }
    let target = OpenDirectory::open(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/demo/target").as_ref());
    for path in patch::apply_all(input, &target.expect("the demo's target exists")).unwrap_or_default().keys()
    {
        assert!(path.components().all(|it| matches!(it, Component::Normal(_))) && path.parent().is_some());
    }
}
