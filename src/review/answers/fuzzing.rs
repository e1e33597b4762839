//! What must hold for any reply to a questionnaire.

use std::sync::LazyLock;

use super::Reading;
use crate::audit::run::Run;
use crate::audit::run::locate::Finder;
use crate::review::triage::Decisions;

static RUN: LazyLock<Run> = LazyLock::new(|| {
    let location = Finder::new("/".into(), None).location("/parcel/run-1".as_ref());
    Run::from_bytes(&location, include_bytes!("../../../assets/demo/findings.json"), b"[]", b"{}")
});

/// No question gets two answers or an empty one, and every line that is named exists.
pub fn fuzz(input: &[u8]) {
    let (text, decisions) = (String::from_utf8_lossy(input), Decisions::default());
    let Ok(reading) = Reading::of(&text, &RUN, &decisions) else { return };
    let mut codes = Vec::from_iter(reading.answers.iter().map(|it| it.question.code()));
    codes.sort();
    assert!(codes.windows(2).all(|pair| pair[0] != pair[1]));
    assert!(reading.answers.iter().all(|it| !it.text.raw().is_empty()));
    let mut named = reading.answers.iter().map(|it| it.line).chain(reading.unplaced.iter().map(|it| it.line));
    let lines = text.split(['\n', '\r']).count();
    assert!(named.all(|line| (1..=lines).contains(&line)));
}
