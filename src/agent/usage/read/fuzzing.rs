//! The fuzz target: any bytes through every agent's reader, and then through attribution.

use std::io::Cursor;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::LazyLock;

use jiff::tz::TimeZone;

use super::abridge::Abridger;
use super::file::read_lines;
use super::lines::{self, each_line};
use crate::agent::Agent;
use crate::agent::transcript::format::{FileKind, FileName};
use crate::agent::transcript::json;
use crate::agent::transcript::recorder::Transcripts;
use crate::agent::transcript::run_paths::RunPaths;
use crate::agent::usage::{Prices, attribution};
use crate::audit::run::Run;
use crate::audit::run::locate::Finder;

/// Form feeds split the input into files, each of which is read as every kind of file.
pub fn fuzz(bytes: &[u8]) {
    static RUN: LazyLock<Run> = LazyLock::new(|| {
        Run::load(&Finder::new("/nowhere".into(), None).location("/nowhere/shop/run-1".as_ref()))
    });
    static PRICES: LazyLock<Prices> = LazyLock::new(|| Prices::load(None, &mut Vec::new()));
    let mut transcripts = Transcripts::new(RunPaths::of(&RUN), TimeZone::UTC);
    for (number, file) in bytes.split(|byte| *byte == b'\x0c').take(8).enumerate() {
        let agent = FileKind::Agent { directory: None, workflow: None };
        let claude = [(FileKind::Conversation, 's'), (FileKind::ModelCalls, 's'), (agent, 'a')];
        for (kind, letter) in claude.into_iter().chain([(FileKind::Thread, 't')]) {
            let name = FileName { kind, id: format!("{letter}{number}"), is_compressed: false };
            let agent = if kind == FileKind::Thread { Agent::Codex } else { Agent::Claude };
            let mut reader =
                agent.program().transcripts().reader(Path::new(&name.id).into(), &name, &mut transcripts);
            read_lines(&mut *reader, file, &mut transcripts);
        }
    }
    if let Some(account) =
        attribution::account(&transcripts, std::iter::empty(), &RUN, &PRICES, &Default::default())
    {
        let shell = account.shell;
        assert!(shell.wrapped + shell.unwrapped + shell.refused <= shell.total);
        assert_eq!(account.by_role.iter().map(|it| it.1.responses).sum::<u64>(), account.total.responses);
    }
    for line in each_line(bytes) {
        let mut abridger = Abridger::new(lines::MAX_LINE);
        abridger.feed(line);
        let is_json = json::parse::<bool>(line).is_some();
        assert_eq!(abridger.finish().is_some_and(|line| json::parse::<bool>(&line).is_some()), is_json);
    }
    let _ = lines::decompress(Cursor::new(bytes), bytes.len() as u64, &mut Vec::new(), &mut |_| {
        ControlFlow::Break(())
    });
}
