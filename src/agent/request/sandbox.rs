//! The request's section about the sandbox.

use std::path::Path;

use strum::IntoEnumIterator;

use super::code;
use crate::agent::Agent;
use crate::agent::shell_line::WRAPPER;
use crate::agent::wrapper::quoted;
use crate::base::text;
use crate::sandbox::dependencies::Tested;
use crate::sandbox::{BackendKind, Proof, Proven, Toolchain, Verdict};

/// The sandbox that the agent is offered.
pub struct Offer<'a> {
    pub proven: &'a Proven,
    pub program: &'a Path,
    /// An `audit-sandbox` that is this program.
    pub link: Option<&'a Path>,
    pub tested: &'a Tested,
    /// The agent is in its container, where the wrapper is a client of the broker.
    pub is_brokered: bool,
}

impl Offer<'_> {
    pub(super) fn text(&self, target: &Path) -> String {
        let proof = self.proven.proof();
        if self.proven.accept().is_err() {
            let cause = match &proof.obstacle {
                Some(_) => {
                    format!("The {} backend did not start, so no control was evaluated.\n", proof.backend)
                }
                None => format!("These controls did not pass their check:\n\n{}", controls(proof, false)),
            };
            return format!(
                "## There is no proven sandbox\n\n{cause}\nRun no target code: no build, test, install or script. Audit \
                 from the source, and leave each lead that needs a run as needs_validation, with the missing \
                 sandbox as its blocker. No evidence can be promoted.\n"
            );
        }
        [self.calling(target), proven(proof), self.evidence(target)].join("\n")
    }

    fn calling(&self, target: &Path) -> String {
        let proof = self.proven.proof();
        let call = self.call("", target, "CMD...");
        let alias = match self.link {
            Some(_) => String::new(),
            None => format!(" It stands for `{WRAPPER}`, wherever you meet that name."),
        };
        let toolchain = proof.toolchain.iter().map(|toolchain| format!("- The toolchain is {toolchain}.\n"));
        let prepared = proof
            .dependencies
            .iter()
            .map(|prepared| format!("- Dependencies are mounted and found with no flags: {prepared}.\n"));
        format!(
            "## The sandbox\n\nRun every build, test, interpreter and program of the target through this wrapper, and \
             give each subagent this section word for word.{alias}\n\n    {call}\n\n\
             - The target is at `/src`, the working directory. No shell reads CMD: for a pipe or a list, use \
             `sh -c '...'`.\n\
             - `/scratch` is the place to write. It starts empty and is gone after each call.\n\
             {}\
             {}- Fetch and install nothing. A missing tool or dependency is a blocker to record.\n\
             - The exit status is the command's, 124 after the time limit, and 125 if the sandbox failed. Never fall \
             back to the host.\n\
             {}- Reading files, git and the skill's two validators need no wrapper.\n",
            self.writing(target),
            toolchain.chain(prepared).collect::<String>(),
            String::from_iter(
                Agent::iter().filter(|_| !self.is_brokered).map(|agent| agent.program().advice().sandbox)
            ),
        )
    }

    /// How to run what writes beside its source, and the tests that are known to pass.
    fn writing(&self, target: &Path) -> String {
        if self.proven.proof().backend == BackendKind::Wrapper {
            return "- For a build that writes beside its source, copy it: \
                    `sh -c 'cp -r /src /scratch/w && cd /scratch/w && ...'`.\n"
                .into();
        }
        let mut lines = "- For a build or a test that writes in `/src`, put `--writable` before the target. Its changes \
                         are thrown away. `--overlay DIR` also lays DIR's files over `/src`, to add a test to the \
                         tree.\n\
                         - `--service postgres` or `--service redis` first starts that server inside, empty, and sets \
                         `DATABASE_URL` or `REDIS_URL`.\n"
            .to_owned();
        let services =
            self.tested.services.iter().map(|name| format!(" --service {}", shell_words::quote(name)));
        let flags = String::from_iter([" --writable".to_owned()].into_iter().chain(services));
        for command in self.tested.passing() {
            let call = self.call(&flags, target, &format!("sh -c {}", shell_words::quote(command)));
            // A directory of the target may have a line break in its name.
            if text::one_line(&call) == call {
                lines += &format!(
                    "- The project's tests passed when the sandbox was prepared, with:\n\n      {call}\n\n"
                );
            }
        }
        lines
    }

    fn evidence(&self, target: &Path) -> String {
        let proof = self.proven.proof();
        if proof.backend == BackendKind::Wrapper {
            return "### Evidence\n\nNo file can be promoted out of this sandbox. A lead that rests on such a file stays \
                    needs_validation, with promotion as its blocker.\n"
                .into();
        }
        let call = self.call(
            " --scratch RUN/agents/ID/scratch --keep out.txt",
            target,
            "sh -c 'exec \"$@\" >/scratch/out.txt 2>&1' sh CMD...",
        );
        format!(
            "### Evidence\n\nauditdeck is the trusted parent-side code that promotes evidence. This call runs CMD \
             with your scratch directory, and promotes what CMD prints to `RUN/agents/ID/artifacts/out.txt`. RUN is \
             the run directory and ID your agent id.\n\n    {call}\n\n\
             - Put your harness and its inputs in `RUN/agents/ID/scratch` first. `--scratch` copies them into \
             `/scratch`, so CMD might be `python3 /scratch/check.py`. Nothing is copied back.\n\
             - Name each file to promote with its own `--keep`. The command has to write it under `/scratch`, inside \
             the sandbox. A redirection outside the quotes writes on the host, and is no evidence. An empty file is \
             refused, and so is one of your own that the command did not change.\n\
             - No artifact is overwritten. For another attempt use a new name, such as `out-2.txt`, in both places. \
             With a name that is taken, nothing runs.\n\
             - Cite only a file that standard error reports as `kept`, with its size and SHA-256. That happens even \
             if CMD fails, so read the file. If one is refused, the exit status is never 0.\n\
             - Files are promoted once every sandboxed process has ended. Each path is walked from a retained \
             descriptor without following links. It must be a regular file with one link that does not change while \
             it is copied, of at most {}, and {} in all. The destination is created exclusively. Put nothing into \
             `artifacts/` in any other way.\n",
            proof.limits.keep_file, proof.limits.keep_total,
        )
    }

    /// A whole command line. An image is named outright, since the agent's environment may not choose the one
    /// that was proven.
    fn call(&self, flags: &str, target: &Path, command: &str) -> String {
        let proof = self.proven.proof();
        let image = image(proof).filter(|_| !self.is_brokered).map(|name| quoted(name.as_ref()));
        let target = quoted(target);
        match self.link {
            Some(link) => {
                let variable = image.map(|name| format!("AUDIT_IMAGE={name} ")).unwrap_or_default();
                format!("{variable}{}{flags} {target} {command}", quoted(link))
            }
            None => {
                let engine = image
                    .map(|name| format!(" --backend {} --image {name}", proof.backend))
                    .unwrap_or_default();
                format!("{} sandbox run{engine}{flags} {target} -- {command}", quoted(self.program))
            }
        }
    }
}

fn proven(proof: &Proof) -> String {
    let mut text = format!(
        "### Controls\n\nThe operating system enforces these. Each was observed on a probe, sent through {} as a command \
         would be, at {}:\n\n{}",
        proof.backend,
        proof.checked_at.strftime("%Y-%m-%d %H:%M UTC"),
        controls(proof, true),
    );
    if !proof.passes() {
        text += &format!(
            "\nThese limits were NOT proven. The wrapper runs without them by the operator's consent. Apply the skill's \
             rule for a missing control, and claim none of them in a record:\n\n{}",
            controls(proof, false)
        );
    }
    text
}

fn controls(proof: &Proof, passed: bool) -> String {
    let chosen = proof.controls.iter().filter(|control| (control.result == Verdict::Pass) == passed);
    chosen
        .map(|control| format!("- {}: {}, {}\n", control.name, control.result, code(&control.evidence)))
        .collect()
}

fn image(proof: &Proof) -> Option<&str> {
    match &proof.toolchain {
        Some(Toolchain::Image { name, .. }) => Some(name),
        _ => None,
    }
}
