//! Classifies one command, once its words are expanded.

use super::launchers::{Flag, Launcher, launcher, options};
use super::scope::WORD_SEPARATOR;
use super::tools::{family, only_describes_itself, runs_code};
use super::walk::Walk;
use super::{HostCommand, UNKNOWN, WRAPPER};

const VALIDATORS: [&str; 2] = ["validate-findings.cjs", "validate-coverage-ledger.cjs"];

impl Walk {
    /// `input` is the text of a here-document or a here-string.
    pub fn run(&mut self, words: &[String], input: Option<&str>) {
        let [program, arguments @ ..] = words else { return };
        let name = file_name(program);
        if name == WRAPPER {
            self.line.wrapped = true;
        } else if name == "auditdeck" {
            self.auditdeck(arguments);
        } else if VALIDATORS.contains(&name) {
            self.validated(program);
        } else if name.contains(UNKNOWN) {
            if !only_describes_itself(name, arguments) {
                self.note_host_command(words);
            }
        } else if (name != program && !is_installed(&self.scope.resolve(program)))
            || self.is_set("LD_PRELOAD")
        {
            self.note_host_command(words);
        } else if let Some(launcher) = launcher(name) {
            self.subshell(|walk| walk.launch(name, launcher, arguments, input));
        } else if !self.builtin(name, words) {
            self.installed(name, words, input);
        }
    }

    /// Classifies words that could not be parsed, by the program's name alone, since they may not be a command at
    /// all.
    pub fn judge_by_name(&mut self, words: &[String]) {
        let [program, arguments @ ..] = words else { return };
        let family = family(file_name(program));
        if file_name(program) == WRAPPER {
            self.line.wrapped = true;
        } else if (runs_code(family) || program.starts_with("./")) && !self.is_harmless(family, arguments) {
            self.note_host_command(words);
        }
    }

    fn note_host_command(&mut self, words: &[String]) {
        let directory = self.scope.directory();
        self.line
            .host_command
            .get_or_insert_with(|| HostCommand { words: words.to_vec(), directory: directory.to_owned() });
    }

    fn is_set(&self, variable: &str) -> bool {
        self.scope.get(variable).is_some_and(|value| !value.is_empty())
    }

    fn child(&mut self, words: &[String], input: Option<&str>) {
        self.subshell(|walk| walk.deeper(|walk| walk.run(words, input)));
    }

    fn child_script(&mut self, text: &str) {
        self.subshell(|walk| walk.deeper(|walk| walk.script(text)));
    }

    /// Returns whether `name` is one of the shell's own commands that matter here.
    fn builtin(&mut self, name: &str, words: &[String]) -> bool {
        let arguments = words.get(1..).unwrap_or_default();
        let mut operands = arguments.iter().filter(|word| *word == "-" || !word.starts_with('-'));
        match name {
            "cd" | "pushd" => {
                if self.spend(self.scope.directory().len()) {
                    self.scope.enter(operands.next().map_or("~", String::as_str));
                }
            }
            "popd" => self.scope.enter("-"),
            "eval" => self.deeper(|walk| walk.script(&arguments.join(" "))),
            "trap" => operands.take(1).for_each(|handler| self.child_script(handler)),
            "read" | "unset" => operands.for_each(|variable| self.scope.set(variable, UNKNOWN.to_string())),
            "shift" => {
                let count = operands.next().and_then(|count| count.parse().ok()).unwrap_or(1);
                let kept =
                    self.scope.get("@").map(|all| all.split(WORD_SEPARATOR).skip(count).map(str::to_owned));
                let kept: Vec<_> = kept.map_or_else(|| vec![UNKNOWN.to_string()], Iterator::collect);
                if self.spend(kept.iter().map(|word| word.len() + 1).sum()) {
                    self.scope.set_arguments(&kept);
                }
            }
            "source" | "." => {
                if operands.next().is_some_and(|file| !is_profile(&self.scope.resolve(file))) {
                    self.note_host_command(words);
                }
            }
            _ => return false,
        }
        true
    }

    fn installed(&mut self, name: &str, words: &[String], input: Option<&str>) {
        let arguments = words.get(1..).unwrap_or_default();
        let after = |marks: &[&str]| {
            let at = arguments.iter().position(|word| marks.contains(&word.as_str()));
            at.and_then(|at| arguments.get(at + 1..)).unwrap_or_default()
        };
        let value = |marks: &[&str]| {
            let joined =
                |word: &String| Some(word.split_once('=').filter(|it| marks.contains(&it.0))?.1.to_owned());
            after(marks).first().cloned().or_else(|| arguments.iter().find_map(joined))
        };
        match name {
            _ if is_shell(name) => self.shell(words, input),
            "find" => {
                for action in arguments.split(|word| word == ";" || word == "+") {
                    let starts = |word: &String| matches!(&**word, "-exec" | "-execdir" | "-ok" | "-okdir");
                    let command = action.iter().skip_while(|word| !starts(word)).skip(1);
                    self.child(&filled(command, "{}"), None);
                }
            }
            "fd" | "fdfind" => {
                self.child(&filled(after(&["-x", "-X", "--exec", "--exec-batch"]), "{}"), None)
            }
            "rg" => self.child(value(&["--pre"]).as_slice(), None),
            "git" => match options(arguments, ("Cc", &["git-dir", "work-tree"]), drop) {
                [verb, run, command @ ..] if verb == "bisect" && run == "run" => self.child(command, None),
                [verb, ..] if verb == "submodule" => {
                    self.child_script(&options(after(&["foreach"]), ("", &[]), drop).join(" "));
                }
                [verb, ..] if verb == "rebase" => {
                    value(&["-x", "--exec"]).iter().for_each(|line| self.child_script(line));
                }
                _ => {}
            },
            "awk" | "gawk" | "mawk" => {
                let calls = arguments.iter().flat_map(|text| text.split("system(\"").skip(1));
                calls.filter_map(|call| call.split('"').next()).for_each(|line| self.child_script(line));
            }
            "tmux" => {
                let rest = after(&["new", "new-session", "new-window", "split-window", "send-keys", "send"]);
                self.joined(options(rest, ("stncexyF", &[]), drop));
            }
            "screen" => self.child(options(arguments, ("ScphT", &[]), drop), None),
            "hyperfine" => arguments.iter().for_each(|line| self.child_script(line)),
            "perf" => self.child(options(after(&["stat", "record", "trace"]), ("eoFpr", &[]), drop), None),
            "rustup" => self.child(after(&["run"]).get(1..).unwrap_or_default(), None),
            "mise" | "asdf" | "pyenv" | "rbenv" | "dotenv" | "direnv" | "nvm" => {
                self.child(after(&["--", "exec"]), None);
            }
            "docker" | "podman" | "nerdctl" => {
                let starts = |word: &String| matches!(&**word, "run" | "build" | "exec" | "up" | "start");
                if arguments.iter().any(starts) {
                    self.note_host_command(words);
                }
            }
            _ if runs_code(family(name)) && !self.is_harmless(family(name), arguments) => {
                self.note_host_command(words)
            }
            _ => self.note_writes(name, arguments),
        }
    }

    fn is_harmless(&mut self, family: &str, arguments: &[String]) -> bool {
        let loads_nothing = |word: &&String| {
            ["--no-", "--max-", "--stack-", "--trace-"].iter().any(|start| word.starts_with(start))
                || *word == "--"
        };
        let script = arguments.iter().find(|word| !loads_nothing(word));
        let preloads = || {
            self.scope.get("NODE_OPTIONS").is_some_and(|all| all.contains("-r") || all.contains("--import"))
        };
        let validates = matches!(family, "node" | "nodejs")
            && script
                .is_some_and(|script| !script.starts_with('-') && VALIDATORS.contains(&file_name(script)))
            && !preloads();
        script.filter(|_| validates).into_iter().for_each(|script| self.validated(script));
        validates || only_describes_itself(family, arguments)
    }

    fn validated(&mut self, script: &str) {
        let path = self.scope.resolve(script);
        if self.spend(path.len()) {
            self.line.validators.push(path);
        }
    }

    fn auditdeck(&mut self, arguments: &[String]) {
        let globals = ("", &["root", "target"][..]);
        let [verb, rest @ ..] = options(arguments, globals, drop) else { return };
        match verb.as_str() {
            "sandbox" => {
                self.line.wrapped |= options(rest, globals, drop).first().is_some_and(|verb| verb == "run")
            }
            "shell" => self.child(options(rest, ("", &["clipboard"]), drop), None),
            _ => {}
        }
    }

    fn shell(&mut self, words: &[String], input: Option<&str>) {
        let (mut inline, mut from_input, mut runs_nothing) = (false, false, false);
        let arguments = words.get(1..).unwrap_or_default();
        let operands = options(arguments, ("oO", &["rcfile", "init-file"]), |flag| match flag {
            Flag::Short('c', _) => inline = true,
            Flag::Short('s', _) => from_input = true,
            Flag::Short('n', _) | Flag::Long("version" | "help", _) => runs_nothing = true,
            _ => {}
        });
        match (operands, input) {
            _ if runs_nothing => {}
            ([text, rest @ ..], _) if inline => self.subshell(|walk| {
                rest.iter().take(1).for_each(|zeroth| walk.scope.set("0", zeroth.clone()));
                if let Some(arguments @ [_, ..]) = rest.get(1..) {
                    walk.scope.set_arguments(arguments);
                }
                walk.child_script(text);
            }),
            (_, Some(text)) if from_input || operands.is_empty() => self.child_script(text),
            ([script, ..], _) if file_name(script) == WRAPPER => self.line.wrapped = true,
            _ => self.note_host_command(words),
        }
    }

    fn launch(&mut self, name: &str, launcher: Launcher, arguments: &[String], input: Option<&str>) {
        let (mut script, mut runs_nothing, mut placeholder) = (None, false, "{}");
        let mut rest = arguments;
        // `flock FILE -c LINE` has options on both sides of its operand.
        for skipped in [launcher.operands, 0] {
            rest = options(rest, launcher.value_options, |flag| {
                script = launcher.script.and_then(|option| flag.value_of(option)).or(script);
                placeholder = flag.value_of(('I', "replace")).unwrap_or(placeholder);
                runs_nothing |=
                    matches!(flag, Flag::Short(letter, _) if launcher.query_options.contains(letter));
                if let Some(directory) = launcher.directory.and_then(|option| flag.value_of(option)) {
                    self.scope.enter(directory);
                }
            });
            rest = rest.get(skipped..).unwrap_or_default();
        }
        while let [word, others @ ..] = rest
            && let Some((variable, value)) = word.split_once('=').filter(|_| matches!(name, "env" | "sudo"))
        {
            self.scope.set(variable, value.to_owned());
            rest = others;
        }
        match script {
            _ if runs_nothing => {}
            Some(text) => self.child_script(&[text, " ", &rest.join(" ")].concat()),
            None if launcher.joins => self.joined(rest.strip_prefix(&[":::".to_owned()]).unwrap_or(rest)),
            None if name == "xargs" => self.child(&filled(rest, placeholder), None),
            None => self.child(rest, input),
        }
    }

    fn joined(&mut self, words: &[String]) {
        if !words.is_empty() {
            self.child_script(&filled(words, "{}").join(" "));
        }
    }
}

/// The words with a launcher's placeholder for each file marked as unknown.
fn filled<'w>(words: impl IntoIterator<Item = &'w String>, placeholder: &str) -> Vec<String> {
    words.into_iter().map(|word| word.replace(placeholder, UNKNOWN.encode_utf8(&mut [0; 4]))).collect()
}

pub fn is_shell(name: &str) -> bool {
    matches!(name, "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a program's path is the system's or the user's, so that its name says what it is.
fn is_installed(path: &str) -> bool {
    let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
    let system = [
        "/bin",
        "/sbin",
        "/usr/bin",
        "/usr/sbin",
        "/usr/local/",
        "/usr/lib",
        "/snap/bin",
        "/nix/",
        "/opt/homebrew/",
    ];
    let is_system =
        system.iter().any(|start| directory.starts_with(start)) && !directory.starts_with("/usr/local/src");
    let is_users = below_home(directory)
        .is_some_and(|rest| rest == "bin" || (rest.starts_with('.') && rest.ends_with("/bin")));
    is_system || is_users
}

/// A file that sets up the user's shell, such as `~/.profile` or `~/.cargo/env`.
fn is_profile(path: &str) -> bool {
    path.starts_with("/etc/")
        || below_home(path).is_some_and(|rest| rest.starts_with('.') && !rest.starts_with(".."))
}

fn below_home(path: &str) -> Option<&str> {
    let named = || Some(path.strip_prefix("/home/").or(path.strip_prefix("/Users/"))?.split_once('/')?.1);
    path.strip_prefix("~/").or(path.strip_prefix("/root/")).or_else(named)
}
