//! What the gateway tells its owner.

use std::time::Duration;

use crate::agent::usage::spend::Spend;
use crate::base::text::{self, UntrustedText};

const MAX_NAME_CHARACTERS: usize = 80;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The new total, after a response.
    Metered(Spend),
    /// A response took the total past three quarters of a cap, but not to the cap. Requests are now held.
    ThreeQuarters,
    /// A request was refused at a cap.
    CapReached,
    Refused {
        reason: Refusal,
    },
    /// A request was refused because there is a cap in dollars, and its model has no price.
    Unpriced {
        model: UntrustedText,
    },
    Upstream(Failure),
    /// A request was refused because it could not be recorded.
    MeterFailed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0} is not one of the model's paths")]
    Path(UntrustedText),
    #[error("the body is compressed")]
    Compressed,
    #[error("the body is larger than {0} MiB")]
    TooLarge(usize),
    #[error("the body did not arrive")]
    Incomplete,
    #[error("the body is not a JSON request: {0}")]
    Malformed(UntrustedText),
    #[error("the field {0} is given twice, or is not spelled as the API spells its fields")]
    Ambiguous(UntrustedText),
    #[error("{kind} is not an allowed kind of {place}")]
    Kind { place: &'static str, kind: UntrustedText },
    #[error("the field {0} is not allowed")]
    Field(UntrustedText),
    #[error("the field {0} holds a URL")]
    Url(UntrustedText),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the upstream cannot be reached: {0}")]
    Unreachable(String),
    #[error("the upstream answered with status {status}")]
    Status { status: u16, retry_after: Option<Duration> },
    #[error("the upstream cut a response short")]
    Cut,
}

/// A name from a request, short enough for a message.
pub(super) fn name(text: &str) -> UntrustedText {
    text::shorten(text, MAX_NAME_CHARACTERS).into()
}
