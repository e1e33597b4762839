//! From a record's plan to evidence: commands to offer, harnesses, the revision to run at, and receipts.
//!
//! [`prepare`] gives a [`Prepared`], which says what would run where. Launching it gives a
//! reproduction, waiting for that a [`Finished`], and storing that a [`Receipt`].
//!
//! Nothing here prints, installs a signal handler or records a decision.

mod archive;
mod checkout;
mod describe;
mod diff;
mod harness;
mod launch;
mod offers;
mod overlay;
mod prepare;
mod receipt;
mod revision;
mod settings;
mod temporary;
#[cfg(test)]
mod tests;
pub(super) mod tree;

pub use self::archive::{Archive, Evidence, write_new};
pub use self::checkout::{CachedCheckouts, Checkout};
pub use self::describe::{Comparison, sandbox as describe_sandbox};
pub use self::harness::{Harness, quotation, quoted_in_comments};
pub use self::launch::{Finished, Inputs, Order};
pub use self::offers::{Offer, Origin, SHELL, offer_tests, offers};
pub use self::overlay::{Overlay, OverlayFile};
pub use self::prepare::{Clearance, Prepared, Subject, prepare, prepare_to_launch};
pub use self::receipt::{Receipt, ReceiptId, Summary};
pub use self::revision::{At, Revision};
pub use self::temporary::Temporary;
pub use self::tree::resolve_any as resolve_revision;
