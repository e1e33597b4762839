//! What a deck that was started with `--read-only` may do.

use super::action::Action;
use super::event::{Destination, Effect, StoreRequest};
use super::{App, NoticeKind};

pub const REASON: &str = "the deck is read-only";

impl App {
    /// Only so that an action says at once why it cannot run. The effects are what is enforced.
    pub(super) fn is_forbidden(&self, action: Action) -> bool {
        use Action::*;
        let only_shows =
            matches!(action, Trace | NextUndecided | Mark | MarkAll | ShowPoc | CompareReceipts | ShowAgent);
        let changes = matches!(action, Edit | ImportDecisions | Suspend)
            || (["Triage", "PoC", "Reproduce", "Audit"].contains(&action.group()) && !only_shows);
        self.setup.is_read_only && changes
    }

    pub(super) fn drop_forbidden_effects(&mut self) {
        if self.setup.is_read_only && !self.effects.iter().all(changes_nothing) {
            self.effects.retain(changes_nothing);
            self.notify(NoticeKind::Refused, REASON);
        }
    }
}

/// An effect that is not listed here is refused.
fn changes_nothing(effect: &Effect) -> bool {
    use Effect::*;
    use StoreRequest::*;
    match effect {
        Store(request) => matches!(
            request,
            Follow(..) | ForgetTarget | ReloadIfChanged | Reload | Export { to: Destination::Clipboard, .. }
        ),
        // A proof runs our own probes, and nothing of the target.
        Copy(_) | Fetch(_) | Open(_) | ListRuns(_) | Check | Compare { .. } | LoadUnion(_) | Prove(_) => true,
        ReadEarlierRuns | ComputeCoverage | CaptureMouse(_) | Bell | Notify(_) | Redraw | Quit => true,
        _ => false,
    }
}
