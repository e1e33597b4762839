//! No reply may answer a question twice, or make its reader panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| auditdeck::fuzzing::answers(input));
