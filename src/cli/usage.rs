//! `usage`: what a run's agents did and what it cost.

use std::io;
use std::process::ExitCode;
use std::time::SystemTime;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{RunArgument, output};
use crate::agent::usage::outline::{self, Clock};
use crate::agent::usage::report::Report;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::{State, Subagent};
use crate::agent::usage::{Account, Prices, Reader, Sources, Usage};
use crate::audit::run::Run;
use crate::base::outline::Outline;
use crate::base::toml_file::Mistakes;
use crate::base::{paths, text};
use crate::deck::config::Settings;
use crate::review::session::Session;

const WIDTH: usize = 80;
const MAX_UNITS: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, on one line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgument,
}

pub fn run(session: &Session, arguments: Arguments, settings: &Settings) -> anyhow::Result<ExitCode> {
    let run = arguments.run.open(session)?;
    let sources = Sources::from_environment();
    let usage = read(&run, &sources);
    let clock = Clock { now: SystemTime::now(), timeout: settings.stall_after, zone: sources.zone };
    if arguments.json {
        output::json(&Report::new(&usage, &run, &clock))
    } else {
        print(&usage, &run, &clock)
    }?;
    Ok(ExitCode::SUCCESS)
}

pub fn read(run: &Run, sources: &Sources) -> Usage {
    let mut mistakes = Mistakes::new();
    let prices = Prices::load(paths::config_dir().as_deref(), &mut mistakes);
    mistakes.iter().for_each(output::notice);
    let mut reader = Reader::new(sources, run);
    reader.refresh();
    reader.usage(run, &prices)
}

fn print(usage: &Usage, run: &Run, clock: &Clock) -> io::Result<()> {
    output::line(run.name())?;
    wrapped(&outline::summary(usage, run, clock))?;
    let Some(account) = &usage.account else { return Ok(()) };
    wrapped(&outline::unwrapped(account, clock))?;
    agents(account, clock)?;
    let mut rows = Vec::new();
    for (heading, totals) in outline::breakdowns(account, run).into_iter().filter(|it| !it.1.is_empty()) {
        rows.push(Default::default());
        rows.push([heading, "input", "output", "cache write", "cache read", "cost"].map(String::from));
        rows.extend(totals.iter().take(MAX_UNITS).map(|(name, spend)| total(name, spend)));
        if let rest @ [_, ..] = totals.get(MAX_UNITS..).unwrap_or_default() {
            rows.push(total(&format!("{} more", rest.len()), &rest.iter().map(|it| *it.1).sum()));
        }
    }
    table(&rows, 1)
}

fn total(name: &str, spend: &Spend) -> [String; 6] {
    let [input, output, written, read] = spend.labels().map(aligned);
    [format!("  {name}"), input, output, written, read, aligned(spend.cost_label())]
}

/// Pads a figure that has no `+`, so that the digits line up.
fn aligned(figure: String) -> String {
    if figure.ends_with('+') { figure } else { figure + " " }
}

fn agents(account: &Account, clock: &Clock) -> io::Result<()> {
    if account.agents.is_empty() {
        return Ok(());
    }
    let unknown = || String::from("?");
    let row = |agent: &Subagent| {
        let state = match (agent.state(clock.now, clock.timeout), &agent.tool) {
            (State::Running, Some(tool)) => format!("in {}", text::shorten(&tool.name.to_string(), 9)),
            (state, _) => state.to_string(),
        };
        [
            format!("{}{}", "  ".repeat(agent.depth.min(4) + 1), agent.name()),
            agent.role.to_string(),
            agent
                .model
                .as_ref()
                .map_or_else(unknown, |model| text::shorten(&outline::short_model(model), 14).into()),
            state,
            aligned(agent.duration(clock.now, clock.timeout).map_or_else(unknown, text::age)),
            aligned(agent.spend.map_or_else(unknown, |spend| spend.tokens_label())),
            aligned(agent.spend.map_or_else(unknown, |spend| spend.cost_label())),
        ]
    };
    let heading = ["Subagents", "role", "model", "state", "time", "tokens", "cost"].map(String::from);
    table(&Vec::from_iter([Default::default(), heading].into_iter().chain(account.agents.iter().map(row))), 4)
}

/// Columns from `figures` on are right-aligned. The first column is truncated so that a row fits the width.
fn table<const N: usize>(rows: &[[String; N]], figures: usize) -> io::Result<()> {
    let is_figure = |cell: &str| cell.ends_with([' ', '+']);
    let width = |column: usize, cell: &str| cell.width() + usize::from(column >= figures && !is_figure(cell));
    let mut widths: [usize; N] =
        std::array::from_fn(|it| rows.iter().map(|row| width(it, &row[it])).max().unwrap_or(0));
    let gap = |column: usize| if column <= figures { 2 } else { 1 };
    widths[0] =
        widths[0].min(WIDTH.saturating_sub((1..N).map(|column| widths[column] + gap(column)).sum()).max(12));
    rows.iter().try_for_each(|row| {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let cell = clip(cell, widths[column]);
            let spare = " ".repeat(widths[column].saturating_sub(width(column, &cell)));
            line += &" ".repeat(if column == 0 { 0 } else { gap(column) });
            line += &match column < figures {
                true => format!("{cell}{spare}"),
                false => format!("{spare}{}", if is_figure(&cell) { cell } else { cell + " " }),
            };
        }
        output::line(line.trim_end())
    })
}

fn clip(cell: &str, columns: usize) -> String {
    if cell.width() <= columns {
        return cell.into();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < columns
    };
    cell.chars().take_while(fits).chain(['…']).collect()
}

/// Breaks lines between words. A word that is too long, such as a path, stays whole to be copied.
fn wrapped(outline: &Outline) -> io::Result<()> {
    outline.plain().lines().flat_map(|line| text::wrap(line, WIDTH, "    ")).try_for_each(output::line)
}
