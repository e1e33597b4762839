//! No request may pass the check with a server's tool, and no response or meter's file may make its reader panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| auditdeck::fuzzing::gateway(input));
