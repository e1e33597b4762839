//! Ends `cargo test` by saying which tests were skipped, and why. Cargo runs test programs in the order of
//! their names, and its own harness has no way to count a skip as anything but a pass.

#[path = "common/skipped.rs"]
#[allow(dead_code)]
mod skipped;

use std::collections::BTreeMap;

fn main() {
    if std::env::args().any(|argument| argument == "--list") {
        return;
    }
    let list = std::fs::read_to_string(skipped::list()).unwrap_or_default();
    let _ = std::fs::remove_file(skipped::list());
    let mut by_reason = BTreeMap::<&str, usize>::new();
    list.lines().for_each(|reason| *by_reason.entry(reason).or_default() += 1);
    match list.lines().count() {
        0 => println!("No test was skipped."),
        count => {
            println!("Skipped, though counted as passed above: {count}. `.ci/run` installs what they need.")
        }
    }
    by_reason.iter().for_each(|(reason, count)| println!("{count:>4}  {reason}"));
}
