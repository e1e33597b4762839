//! Commands that the launcher can start from. They are only ever offered.

use std::fmt;

use super::{Harness, Receipt, ReceiptId};
use crate::audit::run::findings::Finding;
use crate::audit::run::findings::commands::commands_in;
use crate::base::quoting::{parse_command, show_command};
use crate::sandbox::dependencies::Tested;
use crate::sandbox::{Dependencies, Proof};

const MAX_PER_SOURCE: usize = 12;
const MAX_LINE_BYTES: usize = 4096;
pub const SHELL: &str = "command -v bash >/dev/null && exec bash -i; exec sh -i";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// Safe to show, and accepted by [`parse_command`].
    pub line: String,
    pub origin: Origin,
    /// The services that it ran with before.
    pub services: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Harness,
    Earlier(ReceiptId),
    /// Written by an agent that read the target, so untrusted.
    Plan,
    /// As untrusted as the plan.
    Instructions,
    /// The tests that passed when the target was prepared, or the usual ones of its ecosystems.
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
                let earlier = receipts.iter().find(|it| origin == Origin::Earlier(it.id.clone()));
                let services = earlier.map(|receipt| receipt.services.clone()).unwrap_or_default();
                offers.push(Offer { line, origin, services });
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
    offers.push(Offer { line: SHELL.into(), origin: Origin::Shell, services: Vec::new() });
    offers
}

/// Puts the target's tests before the shell, in place of any earlier ones: those that passed when it was
/// prepared, or else those that are usual for `proof`'s dependencies.
pub fn offer_tests(offers: &mut Vec<Offer>, proof: &Proof, tested: &Tested) {
    offers.retain(|offer| offer.origin != Origin::Prepared);
    // These may come from the target's own files.
    let passing = tested.passing().filter(|line| line.len() <= MAX_LINE_BYTES && parse_command(line).is_ok());
    let mut lines: Vec<_> = passing.take(MAX_PER_SOURCE).map(str::to_owned).collect();
    if lines.is_empty() {
        lines.extend(proof.dependencies.iter().map(Dependencies::test_line));
    }
    for line in lines {
        if offers.iter().all(|offer| offer.line != line) {
            let offer = Offer { line, origin: Origin::Prepared, services: tested.services.clone() };
            offers.insert(offers.len().saturating_sub(1), offer);
        }
    }
}
