//! Builds the project again before the command, where the prepared build was made from other source files.

use std::ffi::OsString;

use crate::sandbox::types::Rebuild;

/// `$1` is the ecosystem and `$2` its script. Standard input and output are left to the command.
const SCRIPT: &str = r#"echo "auditdeck: the source has changed since it was prepared, so its $1 build is made again" >&2
/bin/sh -c "$2" </dev/null >&2 || echo "auditdeck: the $1 build failed with status $?; the command runs without it" >&2
shift 2
exec "$@""#;

/// The command that runs each of `rebuilds` in turn, and then `command`.
pub fn before(command: Vec<OsString>, rebuilds: &[Rebuild]) -> Vec<OsString> {
    let steps = rebuilds.iter().flat_map(|it| ["/bin/sh", "-c", SCRIPT, "auditdeck", &it.name, &it.script]);
    steps.map(OsString::from).chain(command).collect()
}
