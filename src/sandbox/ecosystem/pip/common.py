# What fetch.py and build.py share. All three run on Python 3.8 and later.
import json
import os
import re
import subprocess
import sys
from pathlib import Path

WORK = Path("/scratch/work")
SOURCE = Path("/src")
SOURCE_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")

# guard.py's exit status when pip has come to a source package.
FOUND_SOURCE = 77

# A toolchain's own configuration may hold a password.
os.environ.update(
    PIP_CONFIG_FILE="/dev/null",
    PIP_NO_INPUT="1",
    PIP_DISABLE_PIP_VERSION_CHECK="1",
    PIP_PROGRESS_BAR="off",
    PYTHONDONTWRITEBYTECODE="1",
)


def projects():
    return json.loads((WORK / "projects.json").read_text(encoding="utf-8"))


def say(text):
    print(text, file=sys.stderr, flush=True)


def report(kind, text):
    """Adds a `note`, a `missing` or a `wanted` to the job's messages."""
    with open(WORK / "messages", "a", encoding="utf-8") as messages:
        print(kind, " ".join(text.split()), file=messages)


def name_of(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]*", requirement).group()).lower()


def run(command, on_line=lambda line: None, **options):
    """Returns the command's status, and its output with its errors."""
    child = subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    lines = []
    for line in child.stdout:
        lines.append(line.decode(errors="replace").rstrip())
        on_line(lines[-1].strip())
    return child.wait(), "\n".join(lines)


def show_end(output):
    say("\n".join(output.splitlines()[-25:]))


def cause(output):
    """The line of a failure that says most."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    for pattern in ("fatal error:", r"^\w*(Error|Exception): ", "^ERROR: (No matching|Cannot|THESE)", "(?i)^error"):
        for line in lines:
            if re.search(pattern, line) and "subprocess-exited" not in line:
                return re.sub("(?i)^error: ", "", line)
    return lines[-1] if lines else "it printed nothing"


def unavailable(output):
    """The requirements for which pip found no file."""
    return re.findall(r"No matching distribution found for (.+)", output)
