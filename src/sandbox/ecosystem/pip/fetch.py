# Downloads what each project needs into `downloads/`, and runs no code of a package or of the target:
#
#     N/        the files of project N, one for each package
#     build/    build backends, and whatever else it takes to build a source package
#     tools/    uv, Poetry or Pipenv
#     lacking   the build requirements that the index does not have
#
# pip resolves. It cannot ask a source package what that needs, so it is given a stand-in: a wheel with nothing but
# the metadata that the archive has as text. The build finds out if that was incomplete.
import email
import hashlib
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from common import FOUND_SOURCE, WORK, cause, name_of, projects, report, run, say, show_end, unavailable

try:
    import pip
except ImportError:
    sys.exit(f"{sys.executable} has no pip; on Debian and Ubuntu, install python3-pip")
try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib

DOWNLOADS, POOL, STAND_INS, FOUND = (WORK / name for name in ("downloads", "pool", "stand-ins", "source"))
MAX_SOURCES = 300
TOOLS = {"uv": ["uv"], "poetry": ["poetry", "poetry-plugin-export"], "pipenv": ["pipenv"]}
USUAL_BUILD = ["setuptools>=40.8.0"]

# What a backend asks for only once it runs.
COMPANIONS = {"setuptools": "wheel", "hatchling": "editables"}

# No slash, colon, `@` or `$` leaves no way to spell a place.
PACKAGE = re.compile(r"""[A-Za-z0-9][-\w \t.,;\[\]()<>=!~*+'"]*""", re.ASCII)
HASH = re.compile(r"\s+--hash[= ]\s*(\w+):(\w+)", re.ASCII)

sources = {}  # by the name of the stand-in
fetched_for_build = set()
announced = set()


class Failure(Exception):
    pass


class Source:
    """A source package, read as text."""

    def __init__(self, archive):
        self.archive = Path(shutil.copy(archive, WORK / "sources"))
        texts = self.read_texts()
        metadata = email.message_from_string(texts.get("PKG-INFO", ""))
        named = re.match(r"(.+?)-(\d.*?)\.(tar\.\w+|tgz|zip)$", archive.name)
        if not named:
            raise Failure(f"ERROR: {archive.name} is not named like a source package")
        self.name, self.version = name_of(named[1]), metadata["Version"] or named[2]
        self.extras = metadata.get_all("Provides-Extra", [])
        self.requires = metadata.get_all("Requires-Dist") or self.old_requirements(texts.get("requires.txt", ""))
        try:
            self.build_requires = tomllib.loads(texts["pyproject.toml"])["build-system"]["requires"]
        except (KeyError, TypeError, ValueError):
            self.build_requires = USUAL_BUILD

    def read_texts(self):
        wanted = re.compile(r"[^/]+/(PKG-INFO|pyproject\.toml|(\w+/)?[^/]+\.egg-info/requires\.txt)")
        if zipfile.is_zipfile(self.archive):
            with zipfile.ZipFile(self.archive) as archive:
                found = {name: archive.read(name) for name in archive.namelist() if wanted.fullmatch(name)}
        else:
            with tarfile.open(self.archive) as archive:
                members = (it for it in archive if it.isfile() and wanted.fullmatch(it.name))
                found = {it.name: archive.extractfile(it).read() for it in members}
        return {Path(name).name: content.decode(errors="replace") for name, content in found.items()}

    def old_requirements(self, text):
        """Reads setuptools' requires.txt, whose sections are `[extra:marker]`."""
        requirements, condition = [], ""
        for line in filter(None, map(str.strip, text.splitlines())):
            if line.startswith("["):
                extra, _, marker = line.strip("[]").partition(":")
                self.extras += [extra] if extra else []
                condition = "; " + " and ".join(filter(None, [marker and f"({marker})", extra and f"extra == '{extra}'"]))
            else:
                requirements.append(line + condition)
        return requirements

    def write_stand_in(self):
        stem = re.sub(r"[^\w.+!]", "_", self.name) + "-" + re.sub(r"[^\w.+!]", "_", self.version)
        fields = [("Metadata-Version", "2.1"), ("Name", self.name), ("Version", self.version)]
        fields += [("Provides-Extra", it) for it in self.extras]
        fields += [("Requires-Dist", it) for it in self.requires if PACKAGE.fullmatch(it)]
        file = f"{stem}-py3-none-any.whl"
        with zipfile.ZipFile(STAND_INS / file, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "".join(f"{key}: {value}\n" for key, value in fields))
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        sources[file] = self


def announce(line):
    found = re.match(r"(?:Downloading|Using cached) (?:\S*/)?(\S+)", line)
    if found and found[1] not in announced and not found[1].endswith(".metadata"):
        announced.add(found[1])
        say(f"downloading {found[1]}")


def guarded(module, arguments, **options):
    return run([sys.executable, WORK / "guard.py", module, *arguments], announce, **options)


def download_once(lines, constraints, is_hashed):
    """Returns the files, or the source package that pip stopped at."""
    shutil.rmtree(FOUND, ignore_errors=True)
    FOUND.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        listed, limits, destination = (Path(temporary, name) for name in ("listed", "limits", "files"))
        listed.write_text("\n".join(lines))
        limits.write_text("\n".join(HASH.sub("", line) for line in constraints))
        options = ["--no-deps", "--require-hashes"] if is_hashed else ["-c", limits, "-f", POOL, "-f", STAND_INS]
        status, output = guarded(
            "pip", ["download", "-r", listed, "-d", destination, *options], env={**os.environ, "TMPDIR": temporary}
        )
        if status == FOUND_SOURCE:
            return Source(next(FOUND.iterdir()))
        if status != 0:
            if "Retry(total=0" in output:
                show_end(output)
                sys.exit("the index cannot be reached")
            raise Failure(output)
        files = destination.glob("*")
        return [sources.get(it.name) or Path(shutil.copy(it, POOL)) for it in files]


def download(lines, constraints=(), is_hashed=False):
    """Returns a wheel's path or a Source for each package, by its name."""
    lines, found, seen = list(lines), [], set()
    while lines:
        result = download_once(lines, constraints, is_hashed)
        if isinstance(result, list):
            found += result
            break
        if result.archive.name in seen or len(sources) > MAX_SOURCES:
            raise Failure(f"ERROR: {result.archive.name} cannot be resolved without running its code")
        seen.add(result.archive.name)
        result.write_stand_in()
        if is_hashed:
            # No stand-in would match its hash.
            content = result.archive.read_bytes()
            own = [line for line in lines if name_of(line) == result.name]
            if not any(hashlib.new(kind, content).hexdigest() == it for line in own for kind, it in HASH.findall(line)):
                raise Failure(f"ERROR: {result.archive.name} does not match its hash")
            lines = [line for line in lines if line not in own]
            found.append(result)
    return {it.name if isinstance(it, Source) else name_of(it.name.split("-")[0]): it for it in found}


def download_most(lines, constraints=(), is_hashed=False):
    """Like `download`, but leaves out and reports each line that makes it fail. Also returns their names."""
    accepted, pending, files = [], [list(dict.fromkeys(lines))], {}
    while pending:
        part = pending.pop(0)
        try:
            files = download(accepted + part, constraints, is_hashed)
            accepted += part
        except Failure as failure:
            output = str(failure)
            names = [name_of(it) for it in unavailable(output)]
            suspects = [line for line in part if name_of(line) in names]
            if len(part) == 1:
                show_end(output)
                report("missing", f"{HASH.sub('', part[0])} could not be fetched: {cause(output)}")
            elif 0 < len(suspects) < len(part):
                pending[:0] = [[line for line in part if line not in suspects], suspects]
            else:
                pending[:0] = [part[: len(part) // 2], part[len(part) // 2 :]]
    return files, {name_of(line) for line in lines if line not in accepted}


def pins(files):
    version = lambda it: it.version if isinstance(it, Source) else it.name.split("-")[1]
    return [f"{name}=={version(it)}" for name, it in files.items()]


def keep(files, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for file in files.values():
        shutil.copy(file.archive if isinstance(file, Source) else file, directory)
        if isinstance(file, Source):
            fetch_for_build(file.build_requires)


def fetch_for_build(requirements):
    """A failure is left for the build to report, which knows whether it matters."""
    requirements = tuple(it for it in requirements if isinstance(it, str) and PACKAGE.fullmatch(it))
    if requirements in fetched_for_build:
        return
    fetched_for_build.add(requirements)
    try:
        keep(download(requirements), DOWNLOADS / "build")
    except Failure as failure:
        say(cause(str(failure)))
        with open(DOWNLOADS / "lacking", "a") as lacking:
            lacking.writelines(f"{it}\n" for it in unavailable(str(failure)))
    for name in map(name_of, requirements):
        if name in COMPANIONS:
            fetch_for_build([COMPANIONS[name]])


def export(tool, lock, attempts):
    """Has a lock file's own tool list its packages, from copies of that file and the manifests."""
    say(f"reading {lock} with {tool}")
    directory, home = (WORK / "copies" / lock).parent, DOWNLOADS / "tools" / tool
    uv = shutil.which("uv")
    if not home.exists() and not (tool == "uv" and uv):
        status, output = guarded("pip", ["install", "--only-binary=:all:", "--target", home, *TOOLS[tool]])
        if status != 0:
            raise Failure(output)
    for number, arguments in enumerate(attempts):
        if tool == "uv":
            status, output = run([uv or home / "bin/uv", *arguments], cwd=directory)
        else:
            status, output = guarded(tool, arguments, cwd=directory, env={**os.environ, "PYTHONPATH": str(home)})
        if status == 0:
            if number > 0:
                report("note", f"the extras of {lock} cannot be installed together, so only those for tests are")
            return packages_in(output, lock)
    raise Failure(output)


def packages_in(output, lock):
    packages = []
    for line in map(str.strip, output.replace("\\\n", " ").splitlines()):
        if re.match(r"[\w.\[\], -]+==", line) and PACKAGE.fullmatch(HASH.sub("", line)):
            packages.append(line)
        elif re.match(r"(-e )?([\w.\[\],-]+ ?@ ?)?(git\+|hg\+|https?:)", line) or re.match(r"\S+\.(whl|gz|zip)\b", line):
            # Only its name, since a URL may hold a password.
            report("missing", f"{lock}: {name_of(line.lstrip('./')) or 'one entry'} is no package from an index")
    return packages


def fetch(number, project, wanted):
    lines, constraints = project["requirements"]["packages"], project["requirements"]["constraints"]
    if project["export"]:
        try:
            lines, constraints = export(**project["export"]), []
        except Failure as failure:
            tool, lock = project["export"]["tool"], project["export"]["lock"]
            show_end(str(failure))
            report("note", f"{tool} could not read {lock}, so pip took its versions without their hashes: {cause(str(failure))}")
    hashed = [line for line in lines if HASH.search(line)]
    others = [line for line in lines if not HASH.search(line)] + wanted
    files, refused = download_most(hashed, is_hashed=True)
    more, failed = download_most(others, constraints + pins(files))
    # A package whose hash was wrong must not arrive without one.
    files = {**{name: it for name, it in more.items() if name not in refused}, **files}
    if lines and not files and (refused or failed):
        sys.exit("no package could be fetched")
    if project["needs_pytest"] and "pytest" not in files:
        try:
            files = {**download(["pytest"], constraints + pins(files)), **files}
            report("note", "pytest was added, since the tests look like its own and nothing asks for it")
        except Failure as failure:
            report("note", f"pytest could not be added: {cause(str(failure))}")
    keep(files, DOWNLOADS / str(number))
    for local in project["locals"]:
        fetch_for_build(local["build_requires"])


for directory in (DOWNLOADS / "build", POOL, STAND_INS, WORK / "sources"):
    directory.mkdir(parents=True)
(DOWNLOADS / "lacking").touch()
wanted = [line.split(" ", 1) for line in (WORK / "wanted").read_text().splitlines() if " " in line]
wanted = [(purpose, it) for purpose, it in wanted if PACKAGE.fullmatch(it) and " -" not in it]
for number, project in enumerate(projects()):
    fetch(number, project, [it for purpose, it in wanted if purpose == str(number)])
for purpose, requirement in wanted:
    if purpose == "build":
        fetch_for_build([requirement])
