//! How exports grow with the records, and coverage with the source.

use std::time::{Duration, Instant};

use crate::common::{Home, Outcome};
use crate::runs::{LARGE, Sample, TENFOLD};
use crate::{percentile, report};

const FORMATS: [&[&str]; 8] = [
    &["markdown"],
    &["summary"],
    &["html"],
    &["issue", "--all", "--force", "--dir", "issues"],
    &["follow-up"],
    &["sarif", "--all"],
    &["csv"],
    &["json"],
];

fn median(home: &Home, arguments: &[&str]) -> Duration {
    let time = |_| {
        let start = Instant::now();
        home.ok(arguments);
        start.elapsed()
    };
    percentile(&mut Vec::from_iter((0..3).map(time)), 50)
}

pub fn growth() {
    let samples = [LARGE, TENFOLD].map(Sample::of);
    for format in FORMATS {
        let arguments = [&["export", "--format"], format].concat();
        let [large, tenfold] = samples.each_ref().map(|sample| median(&sample.home, &arguments));
        let ratio = tenfold.div_duration_f64(large);
        report(
            format!("{}: {large:.0?} and {tenfold:.1?}, {ratio:.1} times; goal 12", format[0]),
            Some(ratio <= 12.0),
        );
    }
}

pub fn coverage() {
    let home = Sample::of(LARGE).home;
    for file in 0..50_000 {
        let lines = (0..200).map(|line| format!("let value_{line} = compute({file}, {line});\n"));
        home.write(
            format!("app/part-{}/module-{}/{file}.rs", file % 50, file % 2500),
            lines.collect::<String>(),
        );
    }
    let git = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.test -c gc.auto=0 commit -qm a && \
               git repack -adq && git rev-parse HEAD";
    let commit = Outcome::of(home.program("sh").args(["-c", git]).current_dir(home.path.join("app"))).stdout;
    let metadata = serde_json::json!({"target": home.path.join("app"), "source_ref": commit.trim()});
    home.write(home.runs("app/run-1/run-metadata.json"), metadata.to_string());
    assert_eq!(home.ok(&["coverage", "--json"]).json()["commit"], commit.trim());
    report(format!("50,000 files of 200 lines: {:.1?}", median(&home, &["coverage"])), None);
}
