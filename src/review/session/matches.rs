//! Records the operator's answer to whether two fingerprints are one finding.

use anyhow::{Context, Result, ensure};

use super::Session;
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::base::text::UntrustedText;
use crate::review::poc::{Poc, PocStore, Replace};
use crate::review::triage::Decisions;
use crate::review::triage::basis::{Basis, CitedCode};
use crate::review::triage::entry::Act;

impl Session {
    /// The act which says that `record` is the finding that an earlier run had as `earlier`.
    ///
    /// The record first gets a copy of that finding's PoC, unless it has its own.
    pub fn confirm_match(
        &self,
        (run, decisions): (&Run, &Decisions),
        record: &Finding,
        earlier: &UntrustedText,
        code: &mut CitedCode,
    ) -> Result<Act> {
        let names = decisions.aliases.names(earlier);
        let rival = names.iter().find(|name| **name != record.fingerprint && run.record(name).is_some());
        ensure!(*earlier != record.fingerprint, "{earlier} cannot be matched with itself");
        if let Some(rival) = rival {
            anyhow::bail!(
                "{} has both {} and {rival}, so they are two findings",
                run.name(),
                record.fingerprint
            );
        }
        let store = PocStore::of(&self.archive(&decisions.repository)?);
        let folder = [earlier].into_iter().chain(names).find_map(|name| store.find(name));
        if let Some(folder) = folder.filter(|_| store.find(&record.fingerprint).is_none()) {
            let copy =
                Poc::load(&folder).and_then(|poc| store.add(&poc, &record.fingerprint, Replace::Never));
            copy.with_context(|| format!("nothing was matched, since the PoC of {earlier} cannot follow"))?;
        }
        let basis = Box::new(Basis::of(record, run, code).without_summary());
        Ok(Act::Match { earlier: earlier.clone(), basis: Some(basis) })
    }
}
