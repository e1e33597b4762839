//! Programs that start the command in their arguments, and how to get past their own options.

#[derive(Clone, Copy, Default)]
pub struct Launcher {
    /// The options that take a value: the short ones' letters, and the long ones.
    pub value_options: (&'static str, &'static [&'static str]),
    /// How many arguments come between the options and the command.
    pub operands: usize,
    /// The option whose value is a shell line.
    pub script: Option<(char, &'static str)>,
    /// The option whose value is the directory to start in.
    pub directory: Option<(char, &'static str)>,
    /// With one of these short options, nothing is started.
    pub query_options: &'static str,
    /// The arguments are joined and given to a shell.
    pub joins: bool,
}

pub fn launcher(name: &str) -> Option<Launcher> {
    let value_options = |short, long| Launcher { value_options: (short, long), ..Launcher::default() };
    let command = Some(('c', "command"));
    Some(match name {
        "nohup" | "setsid" | "builtin" | "busybox" | "unbuffer" | "chronic" | "fakeroot" | "caffeinate"
        | "prlimit" | "entr" | "ccache" | "sccache" | "proxychains" | "torsocks" => Launcher::default(),
        "command" => Launcher { query_options: "vV", ..Launcher::default() },
        "exec" => value_options("a", &[]),
        "env" => Launcher {
            script: Some(('S', "split-string")),
            directory: Some(('C', "chdir")),
            ..value_options("uCSa", &["unset", "chdir", "split-string", "argv0"])
        },
        "sudo" | "doas" => Launcher {
            directory: Some(('D', "chdir")),
            query_options: "lev",
            ..value_options(
                "ugCDhpRrTtU",
                &["user", "group", "chdir", "host", "prompt", "chroot", "close-from"],
            )
        },
        "timeout" | "gtimeout" => Launcher { operands: 1, ..value_options("ks", &["kill-after", "signal"]) },
        "time" => value_options("fo", &["format", "output"]),
        "nice" => value_options("n", &["adjustment"]),
        "ionice" => value_options("cn", &["class", "classdata"]),
        "stdbuf" => value_options("ioe", &["input", "output", "error"]),
        "taskset" | "chrt" | "chroot" | "setarch" | "faketime" | "gosu" => {
            Launcher { operands: 1, ..Launcher::default() }
        }
        "flock" => Launcher { operands: 1, script: command, ..value_options("wEc", &["timeout", "command"]) },
        "su" | "script" => {
            Launcher { operands: 1, script: command, ..value_options("csg", &["command", "shell", "group"]) }
        }
        "runuser" => {
            Launcher { script: command, ..value_options("cusg", &["command", "user", "shell", "group"]) }
        }
        "strace" | "ltrace" => value_options("eopsuaEPIbX", &["output"]),
        "unshare" => value_options("SGRw", &["setuid", "setgid", "root", "wd"]),
        "nsenter" => value_options("tSG", &["target"]),
        "setpriv" => value_options("", &["reuid", "regid", "groups", "inh-caps", "bounding-set"]),
        "systemd-run" => value_options("puEM", &["property", "unit", "setenv", "uid", "gid", "slice"]),
        "xvfb-run" => value_options("nsefp", &["server-num", "server-args"]),
        "xargs" => value_options(
            "aIdELnPs",
            &["arg-file", "delimiter", "max-args", "max-procs", "max-chars", "process-slot-var"],
        ),
        "watch" => Launcher { joins: true, ..value_options("nq", &["interval"]) },
        "parallel" => {
            Launcher { joins: true, ..value_options("jPnNIa", &["jobs", "colsep", "timeout", "halt"]) }
        }
        _ => return None,
    })
}

/// An option as it was spelled, with its value if it takes one.
pub enum Flag<'w> {
    Short(char, Option<&'w str>),
    Long(&'w str, Option<&'w str>),
}

impl<'w> Flag<'w> {
    pub fn value_of(&self, (short, long): (char, &str)) -> Option<&'w str> {
        match *self {
            Self::Short(letter, value) if letter == short => value,
            Self::Long(name, value) if name == long => value,
            _ => None,
        }
    }
}

/// Reads options as `getopt` does, up to the first operand, and returns the words from there.
pub fn options<'w>(
    mut words: &'w [String],
    (short, long): (&str, &[&str]),
    mut seen: impl FnMut(Flag<'w>),
) -> &'w [String] {
    while let [word, rest @ ..] = words
        && word.starts_with('-')
    {
        words = rest;
        let mut next = || words.split_off_first().map(String::as_str);
        match word.strip_prefix("--").map(|name| (name, name.split_once('='))) {
            Some(("", _)) => break,
            Some((_, Some((name, value)))) => seen(Flag::Long(name, Some(value))),
            Some((name, None)) => seen(Flag::Long(name, if long.contains(&name) { next() } else { None })),
            None => {
                for (at, letter) in word.char_indices().skip(1) {
                    if short.contains(letter) {
                        let attached = word.get(at + 1..).filter(|value| !value.is_empty());
                        seen(Flag::Short(letter, attached.or_else(next)));
                        break;
                    }
                    seen(Flag::Short(letter, None));
                }
            }
        }
    }
    words
}
