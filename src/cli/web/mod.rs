//! `--web`: the deck in a browser. ttyd starts this same command line anew for each tab.

mod access;
mod proxy;

use std::env;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::{TcpListener, UnixStream};

use self::access::Password;
use self::proxy::{Proxy, USER_HEADER};
use super::output;
use crate::agent::doctor::INSTALL_TTYD;
use crate::base::signals::{self, StopSignals};
use crate::base::{child, text};
use crate::review::repro::Temporary;
use crate::sandbox::find_program;

/// Set for the program that ttyd starts, which then shows the deck instead of serving it.
const IN_BROWSER: &str = "AUDITDECK_IN_BROWSER";

/// These tell of the terminal that the server was started in. They would send a copy to its clipboard, or choose its colours.
const LOCAL_TERMINAL: [&str; 6] = ["TMUX", "TMUX_PANE", "STY", "DISPLAY", "WAYLAND_DISPLAY", "COLORFGBG"];

const MAX_TABS: &str = "8";
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "In a browser")]
pub struct WebOptions {
    /// Serve the deck on loopback through ttyd, behind a random password
    #[arg(long)]
    web: bool,
    /// The port; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 7681, requires = "web")]
    port: u16,
}

impl WebOptions {
    pub fn asks_to_serve(&self) -> bool {
        self.web && env::var_os(IN_BROWSER).is_none()
    }

    /// Returns once a signal asks it to end. `is_light` chooses the page's colours, which the deck draws on.
    pub fn serve(&self, is_light: bool) -> Result<ExitCode> {
        let program = find_program("ttyd", false, None)
            .with_context(|| format!("--web needs ttyd, which is not on PATH. {INSTALL_TTYD}"))?;
        let directory =
            Temporary::new(&env::temp_dir()).context("cannot make a directory for ttyd's socket")?;
        let socket = directory.path().join("ttyd.sock");
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut stop = StopSignals::listen()?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
                .await
                .with_context(|| format!("cannot listen on port {}; --port chooses another", self.port))?;
            let mut ttyd = Ttyd::start(&program, &socket, is_light)?;
            let answers = async {
                while UnixStream::connect(&socket).await.is_err() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            };
            tokio::select! {
                started = tokio::time::timeout(START_TIMEOUT, answers) => started.context("ttyd does not listen")?,
                why = ttyd.ended() => bail!("{}\n{INSTALL_TTYD}", why?),
            }
            let password = Password::random();
            announce(listener.local_addr()?.port(), &password)?;
            tokio::select! {
                signal = stop.next() => Ok(signals::status(signal).into()),
                why = ttyd.ended() => bail!(why?),
                Err(error) = Proxy { socket: socket.clone(), password }.serve(listener) => Err(error),
            }
        })
    }
}

fn announce(port: u16, password: &Password) -> io::Result<()> {
    // Its third word is the address that the user reached this machine by.
    let connection = env::var("SSH_CONNECTION").unwrap_or_default();
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let host = connection.split(' ').nth(2).unwrap_or(&name);
    let user = env::var("USER").map(|user| format!("{user}@")).unwrap_or_default();
    output::line(format_args!(
        "Address   http://localhost:{port}/\n\
         User      auditdeck\n\
         Password  {}\n\n\
         From another machine, forward the port first:\n  \
         ssh -N -L {port}:127.0.0.1:{port} {}\n\n\
         Each tab gets a deck of its own. Ctrl-C ends them all.",
        password.reveal(),
        shell_words::quote(&format!("{user}{host}"))
    ))
}

/// Its end hangs up every deck's terminal, which ends the deck.
struct Ttyd(Child);

impl Ttyd {
    fn start(program: &Path, socket: &Path, is_light: bool) -> Result<Self> {
        let theme = if is_light {
            r##"theme={"background":"#ffffff","foreground":"#1c1c1c","cursor":"#1c1c1c","selectionBackground":"#b4d5fe"}"##
        } else {
            r##"theme={"background":"#161616","foreground":"#d0d0d0"}"##
        };
        let mut command = Command::new(program);
        command.arg("--interface").arg(socket).args([
            "--auth-header",
            USER_HEADER,
            "--check-origin",
            "--writable",
        ]);
        command.args(["--max-clients", MAX_TABS, "--debug", "1"]);
        command.args(["-t", "titleFixed=auditdeck", "-t", "fontSize=15", "-t", theme]);
        command.arg(env::current_exe()?).args(env::args_os().skip(1));
        command.env(IN_BROWSER, "1").env("COLORTERM", "truecolor");
        for variable in LOCAL_TERMINAL {
            command.env_remove(variable);
        }
        child::end_with_parent(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()));
        Ok(Self(command.spawn().with_context(|| format!("cannot start {}", text::path(program)))?))
    }

    /// Says why, once it has.
    async fn ended(&mut self) -> io::Result<String> {
        loop {
            if let Some(status) = self.0.try_wait()? {
                let mut said = String::new();
                self.0.stderr.take().map(|it| it.take(2000).read_to_string(&mut said)).transpose()?;
                return Ok(format!("ttyd has ended ({status}): {}", said.trim()));
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

impl Drop for Ttyd {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
