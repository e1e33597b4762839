//! Reading what the detail panel shows.

use std::io::Read;
use std::path::Path;

use crate::audit::source::highlight;
use crate::base::files::{self, Folder, ReadError};
use crate::base::text;
use crate::deck::app::event::{Content, Want};
use crate::review::repro::Comparison;
use crate::review::session::Session;

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_HEX_BYTES: usize = 1 << 16;

/// Source is delivered twice: plain at once, and again when it is highlighted.
pub fn fetch(want: &Want, session: &Session, run: &Path, deliver: impl Fn(Result<Content, String>)) {
    match want {
        Want::Source(target, cited) => match target.read(cited) {
            Ok(file) => {
                deliver(Ok(Content::Source { lines: highlight::plain(&file.text), file: file.clone() }));
                deliver(Ok(Content::Source { lines: highlight::highlight(cited.raw(), &file.text), file }));
            }
            Err(error) => deliver(Err(format!("{cited} in {}: {error}", text::path(&target.root)))),
        },
        Want::Receipt { id, since } => {
            let outline = session.evidence(id).and_then(|new| match since {
                Some(old) => Ok(Comparison::of(&session.evidence(old)?, &new).outline()),
                None => Ok(new.outline()),
            });
            deliver(outline.map(Content::Outline).map_err(|error| format!("{error:#}")));
        }
        Want::RunFile(file) => {
            deliver(run_file(run, &file.path).map_err(|error| format!("{}: {error}", text::path(&file.path))))
        }
    }
}

fn run_file(run: &Path, path: &Path) -> Result<Content, ReadError> {
    let mut bytes = Vec::new();
    Folder::open(run)?.file(path)?.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let decoded = files::decode(bytes[..bytes.len().min(MAX_TEXT_BYTES)].to_vec());
    // A log with a few stray bytes is still text.
    let is_binary =
        decoded.text.contains('\0') || decoded.text.matches('\u{fffd}').count() * 10 > decoded.text.len();
    Ok(if is_binary {
        Content::Binary {
            cut: bytes.len() > MAX_HEX_BYTES,
            bytes: bytes[..bytes.len().min(MAX_HEX_BYTES)].to_vec(),
        }
    } else {
        Content::Text { cut: bytes.len() > MAX_TEXT_BYTES, text: decoded.text.into() }
    })
}
