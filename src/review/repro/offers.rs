//! Commands that the launcher can start from. They are only ever offered.

use std::fmt;

use super::{Harness, Receipt, ReceiptId};
use crate::audit::run::findings::Finding;
use crate::audit::run::findings::commands::commands_in;
use crate::base::quoting::{parse_command, show_command};
use crate::sandbox::{Dependencies, Proof};

const MAX_PER_SOURCE: usize = 12;
const MAX_LINE_BYTES: usize = 4096;
const SHELL: &str = "command -v bash >/dev/null && exec bash -i; exec sh -i";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// Safe to show, and accepted by [`parse_command`].
    pub line: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Harness,
    Earlier(ReceiptId),
    /// Written by an agent that read the target, so untrusted.
    Plan,
    /// As untrusted as the plan.
    Instructions,
    /// The usual way to run the tests of an ecosystem whose dependencies are mounted.
    Prepared,
    Shell,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Harness => formatter.pad("your harness"),
            Self::Earlier(id) => formatter.pad(&format!("receipt {id}")),
            Self::Plan => formatter.pad("from the plan"),
            Self::Instructions => formatter.pad("from the instructions"),
            Self::Prepared => formatter.pad("the target's tests"),
            Self::Shell => formatter.pad("interactive shell"),
        }
    }
}

/// Each line once, and the shell last. `receipts` may be the whole repository's, newest first.
pub fn offers(record: &Finding, receipts: &[Receipt], harness: Option<&Harness>) -> Vec<Offer> {
    let mut offers: Vec<Offer> = Vec::new();
    let mut add = |found: &mut dyn Iterator<Item = (String, Origin)>| {
        let full = offers.len() + MAX_PER_SOURCE;
        for (line, origin) in found.filter(|(line, _)| line != SHELL && line.len() <= MAX_LINE_BYTES) {
            if offers.len() < full && parse_command(&line).is_ok() && offers.iter().all(|it| it.line != line)
            {
                offers.push(Offer { line, origin });
            }
        }
    };
    add(&mut harness.map(|harness| (harness.command().to_owned(), Origin::Harness)).into_iter());
    add(&mut receipts.iter().filter(|it| it.fingerprint == record.fingerprint).filter_map(|receipt| {
        let line = show_command(&receipt.command);
        (parse_command(&line).ok()? == receipt.command).then(|| (line, Origin::Earlier(receipt.id.clone())))
    }));
    let plan = record.plan().and_then(|plan| plan.local.as_ref());
    add(&mut plan.into_iter().flat_map(|it| commands_in(it.raw())).map(|it| (it, Origin::Plan)));
    let steps = record.confirmation().into_iter().flat_map(|it| &it.execution.instructions);
    add(&mut steps.flat_map(|it| commands_in(it.raw())).map(|it| (it, Origin::Instructions)));
    offers.push(Offer { line: SHELL.into(), origin: Origin::Shell });
    offers
}

/// Puts the tests that `proof`'s dependencies make possible before the shell, in place of any earlier ones.
pub fn offer_tests(offers: &mut Vec<Offer>, proof: &Proof) {
    offers.retain(|offer| offer.origin != Origin::Prepared);
    for line in proof.dependencies.iter().map(Dependencies::test_line) {
        if offers.iter().all(|offer| offer.line != line) {
            offers.insert(offers.len().saturating_sub(1), Offer { line, origin: Origin::Prepared });
        }
    }
}
