//! Messages between the processes of a launch: a length, then JSON. A reader never reads past its message.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_BYTES: u32 = 64 << 20;

pub fn send(mut peer: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    peer.write_all(&[&length.to_le_bytes(), body.as_slice()].concat())
}

pub fn receive<T: DeserializeOwned>(mut peer: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    peer.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > MAX_BYTES {
        return Err(io::Error::other("the message is too long"));
    }
    let mut body = vec![0; length as usize];
    peer.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}
