//! Sandbox settings that follow a receipt into its rerun.

use super::Receipt;
use crate::sandbox::{Choices, LimitChoices, ServiceChoices, Toolchain};

/// `flags`, with the backend, toolchain, limits, services and kind of `/src` of `receipt` wherever they choose none.
pub fn from_receipt(receipt: &Receipt, mut flags: Choices) -> Choices {
    let proof = &receipt.proof;
    flags.writable.get_or_insert(proof.writable);
    flags.services = flags.services.over(ServiceChoices::only(receipt.services.clone()));
    if flags.wrapper.is_none() && flags.image.is_none() && flags.runtime.is_none() {
        flags.backend.get_or_insert(proof.backend);
    }
    if let Some(Toolchain::Image { name, .. }) = &proof.toolchain
        && flags.wrapper.is_none()
        && flags.backend.is_none_or(|backend| backend == proof.backend)
    {
        flags.backend = Some(proof.backend);
        flags.image.get_or_insert_with(|| name.clone());
    }
    if let Some(Toolchain::Host { extra } | Toolchain::Image { extra, .. }) = &proof.toolchain {
        flags.toolchain.extend(extra.iter().cloned());
    }
    let (chosen, earlier) = (flags.limits, proof.limits);
    flags.limits = LimitChoices {
        cpu: chosen.cpu.or(Some(earlier.cpu)),
        memory: chosen.memory.or(Some(earlier.memory)),
        processes: chosen.processes.or(Some(earlier.processes)),
        file_size: chosen.file_size.or(Some(earlier.file_size)),
        disk: chosen.disk.or(Some(earlier.disk)),
        wall_clock: chosen.wall_clock.or(Some(earlier.wall_clock)),
        keep_file: chosen.keep_file.or(Some(earlier.keep_file)),
        keep_total: chosen.keep_total.or(Some(earlier.keep_total)),
    };
    flags
}
