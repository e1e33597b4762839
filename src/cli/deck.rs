//! Starting the deck, on a run or on the demo, in a way that suits the terminal.

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use strum::IntoEnumIterator;

use super::web::WebOptions;
use super::{output, status};
use crate::agent::usage::{Prices, Sources};
use crate::audit::run::Run;
use crate::base::paths;
use crate::base::toml_file::Mistakes;
use crate::cli::demo;
use crate::deck::app::Setup;
use crate::deck::app::keymap::Keymap;
use crate::deck::config::theme::Theme;
use crate::deck::config::{BellEvent, Settings};
use crate::deck::runtime;
use crate::deck::runtime::TranscriptOptions;
use crate::deck::ui::{Capabilities, Screen};
use crate::review::session::Session;
use crate::terminal::pane::ClipboardMode;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The screen")]
pub struct ScreenOptions {
    /// dark, light, high-contrast, ansi, or one of your own
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// default, emacs, or one of your own
    #[arg(long, value_name = "NAME")]
    keymap: Option<String>,
    /// Draw with ASCII only
    #[arg(long)]
    ascii: bool,
    /// Leave the mouse to the terminal
    #[arg(long)]
    no_mouse: bool,
    /// Ring on a new confirmed finding, a stall, a limit, and the end
    #[arg(long)]
    bell: bool,
    /// Have the terminal show a desktop notification for the same
    #[arg(long)]
    notify: bool,
    /// What becomes of a reproduction's clipboard writes: gesture, confirm or off
    #[arg(long, value_name = "MODE")]
    pub clipboard: Option<String>,
    /// Allow no decision, editor or launch
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    web: WebOptions,
}

#[derive(clap::Args)]
pub struct Demo {
    /// How long the audit takes
    #[arg(long, default_value_t = 60)]
    seconds: u16,
    /// Write the finished audit into this new directory instead, for the tutorial
    #[arg(long, value_name = "DIR", conflicts_with = "seconds")]
    into: Option<std::path::PathBuf>,
    #[command(flatten)]
    screen: ScreenOptions,
}

pub fn open(
    session: Session,
    run: Option<&Path>,
    screen: &ScreenOptions,
    settings: Settings,
    mistakes: Mistakes,
) -> anyhow::Result<ExitCode> {
    if screen.web.asks_to_serve() {
        // A mistyped run is told here, and not in a tab that closes at once.
        session.locate(run)?;
        return screen.serve(settings);
    }
    if !has_screen() {
        mistakes.iter().for_each(output::notice);
        let run = session.open(run)?;
        status::require_readable(&run)?;
        status::print(&session, &run, &settings)?;
        return Ok(ExitCode::SUCCESS);
    }
    crate::base::throttle::return_large_blocks();
    let run = session.locate(run)?.map(|location| Run::load(&location));
    show(session, run, Sources::from_environment(), &[screen], settings, mistakes)
}

pub fn demo(
    arguments: &Demo,
    screen: &ScreenOptions,
    settings: Settings,
    mistakes: Mistakes,
) -> anyhow::Result<ExitCode> {
    if let Some(directory) = &arguments.into {
        demo::write_into(directory)?;
        let runs = crate::base::text::path(&directory.join("runs"));
        output::line(format_args!("Open it with: auditdeck --root {}", shell_words::quote(&runs)))?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(screen) = [screen, &arguments.screen].into_iter().find(|it| it.web.asks_to_serve()) {
        return screen.serve(settings);
    }
    let player = demo::Player::start(Duration::from_secs(arguments.seconds.into()))?;
    let (session, run) = (player.session(), player.session().open(None)?);
    if has_screen() {
        show(session, Some(run), player.transcripts(), &[screen, &arguments.screen], settings, mistakes)
    } else {
        status::narrate_until_reported(&session, run, &settings)
    }
}

fn show(
    session: Session,
    run: Option<Run>,
    sources: Sources,
    options: &[&ScreenOptions],
    mut settings: Settings,
    mut mistakes: Mistakes,
) -> anyhow::Result<ExitCode> {
    options.iter().for_each(|screen| screen.apply(&mut settings));
    let directory = paths::config_dir();
    let colour = variable("NO_COLOR").is_none();
    let name = settings.theme.as_deref().filter(|_| colour).unwrap_or_else(|| fitting_theme(colour));
    let theme = Theme::load(name, directory.as_deref(), &mut mistakes);
    let capabilities = Capabilities { ascii: settings.ascii.unwrap_or_else(locale_lacks_unicode), colour };
    let keymap = Keymap::load(&settings.keymap, directory.as_deref(), &mut mistakes);
    let is_free =
        |directory: &std::path::PathBuf| run.as_ref().is_some_and(|run| !session.is_audited(run, directory));
    let export_directory = env::current_dir().ok().filter(is_free).or_else(paths::home).unwrap_or_default();
    let flag = options.iter().find_map(|screen| screen.clipboard.as_deref());
    let (clipboard, doubt) = ClipboardMode::choose(
        flag,
        variable(ClipboardMode::VARIABLE).as_deref(),
        settings.clipboard.as_deref(),
    );
    mistakes.extend(doubt);
    let transcript_options =
        TranscriptOptions { sources, prices: Prices::load(directory.as_deref(), &mut mistakes) };
    let setup = Setup {
        clipboard,
        settings,
        keymap,
        mistakes,
        time_zone: jiff::tz::TimeZone::system(),
        export_directory,
        is_read_only: options.iter().any(|screen| screen.read_only),
    };
    Ok(runtime::show(session, run, transcript_options, setup, Screen::new(theme, capabilities))?.into())
}

impl ScreenOptions {
    fn serve(&self, mut settings: Settings) -> anyhow::Result<ExitCode> {
        self.apply(&mut settings);
        self.web.serve(settings.theme.as_deref() == Some("light"))
    }

    fn apply(&self, settings: &mut Settings) {
        settings.theme = self.theme.clone().or(settings.theme.take());
        self.keymap.iter().for_each(|keymap| settings.keymap.clone_from(keymap));
        settings.ascii = self.ascii.then_some(true).or(settings.ascii);
        settings.mouse &= !self.no_mouse;
        settings.bell.extend(BellEvent::iter().filter(|_| self.bell));
        settings.notify.extend(BellEvent::iter().filter(|_| self.notify));
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn has_screen() -> bool {
    io::stdout().is_terminal() && io::stdin().is_terminal() && variable("TERM").as_deref() != Some("dumb")
}

fn fitting_theme(colour: bool) -> &'static str {
    let is_rich = |term: String| {
        ["256", "direct", "kitty", "alacritty", "foot", "ghostty", "wezterm"]
            .iter()
            .any(|it| term.contains(it))
    };
    let background = variable("COLORFGBG").and_then(|colours| colours.rsplit(';').next()?.parse::<u8>().ok());
    match (colour && (variable("COLORTERM").is_some() || variable("TERM").is_some_and(is_rich)), background) {
        (false, _) => "ansi",
        (true, Some(7 | 15)) => "light",
        (true, _) => "dark",
    }
}

/// An unset locale is taken as UTF-8: it is usual on a new server, whatever the user's terminal.
fn locale_lacks_unicode() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    locale.is_some_and(|locale| !locale.to_ascii_lowercase().replace('-', "").contains("utf8"))
}
