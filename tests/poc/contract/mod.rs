//! What `docs/reference/poc.md` promises.

mod fixes;
mod stored;
mod untrusted;
mod verdicts;
