//! The steps' source file for each template and language, and the commands that run it.

use std::path::{Path, PathBuf};

use super::project::{Project, TestRunner};
use super::{Kind, Language};

/// Where a build leaves the compiled steps. It is in `/src`, since trials start from that.
const PROGRAM: &str = "/src/auditdeck-poc";

/// Stands for `attack`, `control` or `witness` in a command.
pub const STEP: &str = "@STEP@";

#[derive(Default)]
pub struct Steps {
    /// In the PoC's folder.
    pub path: PathBuf,
    /// Has `@NAME@` for a value, and lines between `@if NAME` and `@end` that are kept only under that condition.
    pub source: &'static str,
    pub values: Vec<(&'static str, String)>,
    pub conditions: Vec<&'static str>,
    pub build: Option<String>,
    pub run: String,
}

pub fn steps(kind: Kind, project: &Project) -> Steps {
    let own = |name: &str, interpreter: &str, source| Steps {
        path: name.into(),
        source,
        run: format!("{interpreter} /poc/{name} {STEP}"),
        ..Steps::default()
    };
    let mut steps = match (kind, project.language) {
        (Kind::Http, Language::Node) => own("steps.mjs", "node", include_str!("sources/http.mjs")),
        (Kind::Http, _) => own("steps.py", "python3", include_str!("sources/http.py")),
        (_, Language::Python) => python(kind, project),
        (_, Language::Node) => node(kind, project),
        (_, Language::Go) => go(kind, project),
        (_, Language::Rust) => rust(kind, project),
        (_, Language::Shell) => own("steps.sh", "sh", include_str!("sources/steps.sh")),
    };
    steps.conditions.push(kind.into());
    steps
}

/// How a server of this language is often started, for the user to adapt.
pub fn serve_example(project: &Project) -> &'static str {
    match (project.language, project.runner) {
        (_, TestRunner::Django) => "python3 manage.py migrate && python3 manage.py runserver --noreload 8000",
        (Language::Python, _) => "python3 -m uvicorn app.main:app --port 8000",
        (Language::Node, _) => "PORT=8000 npm start",
        (Language::Go | Language::Rust, _) => "PORT=8000 ./server",
        (Language::Shell, _) => "./server --port 8000",
    }
}

pub fn build_example(project: &Project) -> &'static str {
    match project.language {
        Language::Go => "go build -o server .",
        Language::Rust => "cargo build && cp ${CARGO_TARGET_DIR:-target}/debug/NAME server",
        Language::Node => "npm run build",
        Language::Python => "make",
        Language::Shell => "make CFLAGS='-g -fsanitize=address' LDFLAGS=-fsanitize=address",
    }
}

/// A project's paths hold only characters that need no quoting.
fn in_dir(dir: &Path, command: &str) -> String {
    if dir.as_os_str().is_empty() {
        command.to_owned()
    } else {
        format!("cd ./{} && {command}", dir.display())
    }
}

fn laid_over(dir: &Path, name: impl AsRef<Path>) -> PathBuf {
    Path::new(super::OVERLAY).join(dir).join(name)
}

fn python(kind: Kind, project: &Project) -> Steps {
    const NAME: &str = "test_auditdeck_poc";
    let module = project.sink_in_project().and_then(|path| {
        let path = path.strip_prefix("src").unwrap_or(path).with_extension("");
        let parts: Vec<_> = path.iter().filter_map(|it| it.to_str()).filter(|it| *it != "__init__").collect();
        let is_name =
            |part: &&str| !part.contains(['-', '.']) && !part.starts_with(|it: char| it.is_ascii_digit());
        (!parts.is_empty() && parts.iter().all(is_name)).then(|| parts.join("."))
    });
    let import =
        module.map_or("# Import the target's code here.".into(), |module| format!("import {module}"));
    let python = "PYTHONPATH=.:src python3";
    let in_tests = Path::new(project.tests_dir.unwrap_or_default()).join(format!("{NAME}.py"));
    let at_top = laid_over(&project.dir, format!("{NAME}.py"));
    let (path, run, framework) = match (kind, project.runner) {
        (Kind::Test, TestRunner::Pytest) => {
            let run = format!("{python} -m pytest -q -s {}::test_{STEP}", in_tests.display());
            (laid_over(&project.dir, in_tests), run, None)
        }
        (Kind::Test, TestRunner::Django) => {
            (at_top, format!("POC_STEP={STEP} {python} manage.py test {NAME}"), Some("django.test"))
        }
        (Kind::Test, _) => (at_top, format!("POC_STEP={STEP} {python} -m unittest {NAME}"), Some("unittest")),
        _ => ("steps.py".into(), format!("{python} /poc/steps.py {STEP}"), None),
    };
    let prefix = if kind == Kind::Test && framework.is_none() { "test_" } else { "" };
    Steps {
        path,
        source: include_str!("sources/steps.py"),
        values: vec![
            ("IMPORT", import),
            ("PREFIX", prefix.into()),
            ("FRAMEWORK", framework.unwrap_or_default().into()),
        ],
        conditions: framework.map(|_| "unittest").into_iter().collect(),
        build: None,
        run: in_dir(&project.dir, &run),
    }
}

/// The file lies in the project even for a library call, so that it finds the project's packages.
fn node(kind: Kind, project: &Project) -> Steps {
    let runner = Some(project.runner).filter(|_| kind == Kind::Test);
    let (name, program, framework) = match runner {
        None => ("auditdeck-poc.mjs", "node", ""),
        Some(TestRunner::Jest) => ("auditdeck-poc.test.js", "npx --no-install jest --runInBand", ""),
        Some(TestRunner::Mocha) => ("auditdeck-poc.test.mjs", "npx --no-install mocha", ""),
        Some(TestRunner::Vitest) => {
            ("auditdeck-poc.test.mjs", "npx --no-install vitest run", "import { it } from \"vitest\";")
        }
        Some(_) => ("auditdeck-poc.test.mjs", "node", "import { it } from \"node:test\";"),
    };
    let (tests_dir, is_commonjs) = (runner.and(project.tests_dir), name.ends_with(".js"));
    let file = Path::new(tests_dir.unwrap_or_default()).join(name);
    let top = if tests_dir.is_some() { ".." } else { "." };
    let import = match project.sink_in_project().map(Path::display) {
        None => "// Import the target's code here.".into(),
        Some(sink) if is_commonjs => format!("const target = require(\"{top}/{sink}\");"),
        Some(sink) => format!("import * as target from \"{top}/{sink}\";"),
    };
    let run = match runner {
        None => format!("{program} {name} {STEP}"),
        Some(_) => format!("POC_STEP={STEP} {program} {}", file.display()),
    };
    Steps {
        path: laid_over(&project.dir, file),
        source: include_str!("sources/steps.js"),
        values: vec![("IMPORT", import), ("FRAMEWORK", framework.into())],
        conditions: vec![if is_commonjs { "commonjs" } else { "modules" }],
        build: None,
        run: in_dir(&project.dir, &run),
    }
}

fn go(kind: Kind, project: &Project) -> Steps {
    let package_dir = project.sink.as_deref().and_then(Path::parent).unwrap_or(&project.dir);
    let source = include_str!("sources/steps.go");
    if kind == Kind::Test {
        return Steps {
            path: laid_over(package_dir, "auditdeck_poc_test.go"),
            source,
            values: vec![("PACKAGE", project.package.clone().unwrap_or("main".into()))],
            conditions: Vec::new(),
            build: Some(in_dir(package_dir, &format!("go test -c -vet=off -o {PROGRAM}"))),
            run: in_dir(package_dir, &format!("POC_STEP={STEP} {PROGRAM} -test.run '^TestPoc$'")),
        };
    }
    // Below the package, the program may import it even if it is internal.
    let (dir, inner) =
        (package_dir.join("auditdeckpoc"), package_dir.strip_prefix(&project.dir).unwrap_or(package_dir));
    let import = project.name.as_ref().filter(|_| project.sink.is_some()).map(|module| {
        let path: PathBuf = Path::new(module).join(inner).components().collect();
        format!("_ \"{}\" // Take the underscore away to use it.", path.display())
    });
    Steps {
        path: laid_over(&dir, "main.go"),
        source,
        values: vec![
            ("PACKAGE", "main".into()),
            ("IMPORT", import.unwrap_or("// Import the target's code here.".into())),
        ],
        conditions: Vec::new(),
        build: Some(in_dir(&dir, &format!("go build -buildvcs=false -o {PROGRAM}"))),
        run: format!("{PROGRAM} {STEP}"),
    }
}

fn rust(kind: Kind, project: &Project) -> Steps {
    let (dir, compile, built_in, run) = match kind {
        Kind::Test => {
            ("tests", "test --no-run --test", "deps", format!("POC_STEP={STEP} {PROGRAM} --nocapture"))
        }
        _ => ("examples", "build --example", "examples", format!("{PROGRAM} {STEP}")),
    };
    let build = format!(
        "export CARGO_TARGET_DIR=${{CARGO_TARGET_DIR:-/scratch/target}} && cargo {compile} auditdeck_poc && \
         cp \"$(find $CARGO_TARGET_DIR/debug/{built_in} -name 'auditdeck_poc-*' -perm -u+x)\" {PROGRAM}"
    );
    let import = project.name.as_ref().map(|name| format!("use {}::*;", name.replace('-', "_")));
    Steps {
        path: laid_over(&project.dir, format!("{dir}/auditdeck_poc.rs")),
        source: include_str!("sources/steps.rs.txt"),
        values: vec![("IMPORT", import.unwrap_or("// Import the target's code here.".into()))],
        conditions: Vec::new(),
        build: Some(in_dir(&project.dir, &build)),
        run: in_dir(&project.dir, &run),
    }
}
