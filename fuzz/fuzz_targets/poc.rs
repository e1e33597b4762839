//! No `poc.toml` or patch may make its reader panic, and no patch may name a path outside the target.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| auditdeck::fuzzing::poc(input));
