//! The samples, whole and a few bytes at a time.

use std::io::Write;
use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::agent::usage::outline::Clock;
use crate::agent::usage::read::fuzzing::fuzz;
use crate::agent::usage::report::Report;
use crate::testing::fixture;

struct Sample {
    machine: Machine,
    expected: Value,
    files: Vec<(String, Vec<u8>)>,
}

fn gather(top: &Path, path: &Path, files: &mut Vec<(String, Vec<u8>)>) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| gather(top, &entry.unwrap().path(), files)),
        Err(_) => files
            .extend(fs::read(path).map(|it| (path.strip_prefix(top).unwrap().to_str().unwrap().into(), it))),
    }
}

fn samples() -> impl Iterator<Item = Sample> {
    let directories: Vec<_> =
        fs::read_dir(fixture("transcripts")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(directories.len(), 6);
    directories.into_iter().map(|directory| {
        let mut expected: Value =
            serde_json::from_slice(&fs::read(directory.join("expected.json")).unwrap()).unwrap();
        let [run, _] = ["run", "note"].map(|key| expected.as_object_mut().unwrap().remove(key).unwrap());
        let run = run.as_str().unwrap().strip_prefix("home/security-audit-skill/").unwrap();
        let mut files = Vec::new();
        ["claude", "codex"].iter().for_each(|name| gather(&directory, &directory.join(name), &mut files));
        files.sort();
        Sample { machine: Machine::with_run(run), expected, files }
    })
}

impl Sample {
    fn check(&self, usage: &Usage) {
        let clock = Clock { now: time(0), timeout: TIMEOUT, zone: TimeZone::UTC };
        let report = json!(Report::new(usage, &self.machine.run(), &clock));
        for (field, value) in self.expected.as_object().unwrap() {
            assert_eq!(&report[field], value, "{field} of {}", self.machine.run);
        }
        assert_eq!(report["lines_not_understood"], 0);
    }
}

#[test]
fn the_order_and_the_pieces_in_which_files_arrive_change_nothing() {
    for (mut random, sample) in (1u64..).zip(samples()) {
        let mut below = |bound: usize| {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (random >> 33) as usize % bound
        };
        let (machine, mut reader) = (&sample.machine, sample.machine.reader());
        let mut coming: Vec<(&str, &[u8], Option<fs::File>)> =
            sample.files.iter().map(|it| (&*it.0, &*it.1, None)).collect();
        while !coming.is_empty() {
            // Files begin in any order. A long one's start comes in larger pieces, so that this stays quick.
            let chosen = below(coming.len());
            for (_, (path, rest, file)) in
                coming.iter_mut().enumerate().filter(|(index, it)| *index == chosen || it.2.is_some())
            {
                let file = file.get_or_insert_with(|| {
                    fs::File::options().append(true).open(machine.write(path, "").path(path)).unwrap()
                });
                let length = rest.len().min(1 + below(if rest.len() < 5000 { 16 } else { 300 }));
                file.write_all(rest.split_off(..length).unwrap()).unwrap();
            }
            coming.retain(|file| !file.1.is_empty());
            reader.refresh();
            if below(50) == 0 {
                machine.usage_of(&reader);
            }
        }
        sample.check(&machine.usage_of(&reader));
        assert_eq!(machine.usage_of(&reader), machine.usage());
    }
}

#[test]
fn a_byte_order_mark_line_endings_key_order_and_spacing_mean_nothing() {
    for sample in samples() {
        let respelled = |line: &str| {
            serde_json::from_str::<Value>(line)
                .map_or(line.into(), |it| format!("{it:#}").replace('\n', "\t").replace('/', "\\/") + "\r\n")
        };
        for (path, content) in &sample.files {
            let lines = str::from_utf8(content).unwrap().split_inclusive('\n');
            sample.machine.write(path, format!("\u{feff}{}", lines.map(respelled).collect::<String>()));
        }
        sample.check(&sample.machine.usage());
    }
}

#[test]
fn the_real_programs_files_read_line_by_line_give_what_they_give_whole() {
    for directory in fs::read_dir(fixture("agent-transcripts")).unwrap().map(|entry| entry.unwrap().path()) {
        let (machine, mut files) = (Machine::with_run("demo/run-1"), Vec::new());
        ["claude", "codex"].iter().for_each(|name| gather(&directory, &directory.join(name), &mut files));
        files.sort();
        let mut reader = machine.reader();
        // The conversation comes last, after its subagents and model calls.
        for (path, content) in files.iter().rev() {
            let mut file = fs::File::options().append(true).open(machine.write(path, "").path(path)).unwrap();
            for line in content.split_inclusive(|byte| *byte == b'\n') {
                file.write_all(line).unwrap();
                reader.refresh();
            }
        }
        let usage = machine.usage_of(&reader);
        assert!(usage.account.is_some() && usage == machine.usage(), "{}", directory.display());
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(6))]

    #[test]
    fn lines_in_any_order_and_any_file_break_nothing(picks: [(prop::sample::Index, u8); 32], starts: [prop::sample::Index; 6]) {
        for (sample, start) in samples().zip(starts) {
            let all = sample.files.iter().flat_map(|file| file.1.clone()).collect::<Vec<_>>();
            let all = String::from_utf8(all).unwrap().replace(&sample.machine.run, "shop/run-1");
            let lines: Vec<_> = all.split_inclusive('\n').collect();
            let mut text: String = lines[start.index(lines.len())..].iter().take(40).copied().collect();
            for (pick, dice) in picks {
                text += lines[pick.index(lines.len())];
                text += if dice < 32 { "\x0c" } else { "" };
            }
            fuzz(text.as_bytes());
        }
    }
}
