//! The paths that a command writes.

use super::launchers::options;
use super::walk::Walk;

const TARGET_DIRECTORY: (char, &str) = ('t', "target-directory");

impl Walk {
    pub fn wrote(&mut self, path: &str) {
        if !path.is_empty() && !path.starts_with("/dev/") {
            let path = self.scope.resolve(path);
            if self.spend(path.len()) {
                self.line.writes.push(path);
            }
        }
    }

    pub fn note_writes(&mut self, name: &str, mut arguments: &[String]) {
        let value_options: (&str, &[&str]) = match name {
            "mkdir" => ("m", &["mode"]),
            "touch" => ("rdt", &["reference", "date", "time"]),
            "tee" => ("", &[]),
            "cp" | "mv" => ("tS", &[TARGET_DIRECTORY.1, "suffix"]),
            _ => return,
        };
        let (mut operands, mut directory) = (Vec::new(), None);
        // Options may follow operands.
        while let [operand, rest @ ..] = options(arguments, value_options, |flag| {
            directory = flag.value_of(TARGET_DIRECTORY).or(directory)
        }) {
            operands.push(operand.as_str());
            arguments = rest;
        }
        match (name, directory, operands.as_slice()) {
            ("cp" | "mv", Some(destination), _) | ("cp" | "mv", None, &[_, .., destination]) => {
                self.wrote(destination);
            }
            ("cp" | "mv", ..) => {}
            _ => operands.iter().for_each(|path| self.wrote(path)),
        }
    }
}
