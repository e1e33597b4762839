//! Programs that start the command in their arguments, and how to get past their own options.

#[derive(Clone, Copy, Default)]
pub struct Launcher {
    /// The options that take a value: the short ones' letters, and the long ones.
    pub valued: (&'static str, &'static [&'static str]),
    /// How many arguments come between the options and the command.
    pub operands: usize,
    /// The option whose value is a shell line.
    pub script: Option<(char, &'static str)>,
    /// The option whose value is the directory to start in.
    pub folder: Option<(char, &'static str)>,
    /// With one of these short options, nothing is started.
    pub inquiries: &'static str,
    /// The arguments are joined and given to a shell.
    pub joins: bool,
}

pub fn launcher(name: &str) -> Option<Launcher> {
    let valued = |short, long| Launcher { valued: (short, long), ..Launcher::default() };
    let command = Some(('c', "command"));
    Some(match name {
        "nohup" | "setsid" | "builtin" | "busybox" | "unbuffer" | "chronic" | "fakeroot" | "caffeinate"
        | "prlimit" | "entr" | "ccache" | "sccache" | "proxychains" | "torsocks" => Launcher::default(),
        "command" => Launcher { inquiries: "vV", ..Launcher::default() },
        "exec" => valued("a", &[]),
        "env" => Launcher {
            script: Some(('S', "split-string")),
            folder: Some(('C', "chdir")),
            ..valued("uCSa", &["unset", "chdir", "split-string", "argv0"])
        },
        "sudo" | "doas" => Launcher {
            folder: Some(('D', "chdir")),
            inquiries: "lev",
            ..valued("ugCDhpRrTtU", &["user", "group", "chdir", "host", "prompt", "chroot", "close-from"])
        },
        "timeout" | "gtimeout" => Launcher { operands: 1, ..valued("ks", &["kill-after", "signal"]) },
        "time" => valued("fo", &["format", "output"]),
        "nice" => valued("n", &["adjustment"]),
        "ionice" => valued("cn", &["class", "classdata"]),
        "stdbuf" => valued("ioe", &["input", "output", "error"]),
        "taskset" | "chrt" | "chroot" | "setarch" | "faketime" | "gosu" => {
            Launcher { operands: 1, ..Launcher::default() }
        }
        "flock" => Launcher { operands: 1, script: command, ..valued("wEc", &["timeout", "command"]) },
        "su" | "script" => {
            Launcher { operands: 1, script: command, ..valued("csg", &["command", "shell", "group"]) }
        }
        "runuser" => Launcher { script: command, ..valued("cusg", &["command", "user", "shell", "group"]) },
        "strace" | "ltrace" => valued("eopsuaEPIbX", &["output"]),
        "unshare" => valued("SGRw", &["setuid", "setgid", "root", "wd"]),
        "nsenter" => valued("tSG", &["target"]),
        "setpriv" => valued("", &["reuid", "regid", "groups", "inh-caps", "bounding-set"]),
        "systemd-run" => valued("puEM", &["property", "unit", "setenv", "uid", "gid", "slice"]),
        "xvfb-run" => valued("nsefp", &["server-num", "server-args"]),
        "xargs" => valued(
            "aIdELnPs",
            &["arg-file", "delimiter", "max-args", "max-procs", "max-chars", "process-slot-var"],
        ),
        "watch" => Launcher { joins: true, ..valued("nq", &["interval"]) },
        "parallel" => Launcher { joins: true, ..valued("jPnNIa", &["jobs", "colsep", "timeout", "halt"]) },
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
