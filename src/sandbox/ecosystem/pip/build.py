# Builds `files/`, which launches find at /deps/pip, from what fetch.py downloaded:
#
#     bin/, lib/    the virtual environment; with several projects, envs/N/ and a bin/ that chooses among them
#     wheels/       build backends, for pip to use offline
#     tools/        this script, pip, and uv, Poetry or Pipenv
#
# The target's own packages are installed as links to /src, so that a launch runs the revision that it was given.
# What they compile goes to `project/`. `build.py again` compiles that anew, in a launch of another revision.
import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
import tempfile
import venv
from importlib import metadata
from pathlib import Path

import pip
from pip._vendor.packaging.requirements import InvalidRequirement, Requirement

from common import SOURCE, WORK, cause, name_of, projects, report, run, say, show_end, unavailable

FILES, MOUNT = WORK / "files", Path("/deps/pip")

# Takes the libraries that a backend would install, so that they are replaced with the rest of a project's build.
COMPILED = SOURCE / ".auditdeck-build"

# Newer ones have no pkg_resources, which many an old setup.py imports.
OLD_SETUPTOOLS = "setuptools<80"

TEST_EXTRAS = re.compile(r"(dev|develop|test|tests|testing)")


def mounted(path):
    return MOUNT / path.relative_to(FILES)


def packages_dir(env):
    return env / "lib" / f"python{sysconfig.get_python_version()}{'t' * ('t' in sys.abiflags)}" / "site-packages"


def write_script(path, text):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def run_pip(env, *arguments, **variables):
    status, output = run([env / "bin/python", "-m", "pip", *arguments], env={**os.environ, **variables})
    if status != 0 and "No module named 'pkg_resources'" in output and not variables and WORK.exists():
        report("wanted", f"build {OLD_SETUPTOOLS}")
        limits = WORK / "old-setuptools"
        limits.write_text(OLD_SETUPTOOLS)
        return run_pip(env, *arguments, PIP_CONSTRAINT=str(limits), PIP_BUILD_CONSTRAINT=str(limits))
    return status, output


def lacking():
    return set(Path(os.environ["DOWNLOADS"], "lacking").read_text().splitlines())


def explain(kind, what, output):
    show_end(output)
    for requirement in set(unavailable(output)) - lacking():
        report("wanted", f"build {requirement}")
    report(kind, f"{what}: {cause(output)}")


def install_downloads(env, downloads):
    """Returns the names of the packages that were built from source."""
    wheels, built = sorted(downloads.glob("*.whl")), []
    for archive in sorted(set(downloads.iterdir()) - set(wheels)):
        say(f"building {archive.name}")
        directory = Path(tempfile.mkdtemp())
        arguments = ["wheel", "--no-deps", "--use-pep517", "--wheel-dir", directory, archive]
        status, output = run_pip(env, *arguments)
        # The index has no backend for it, but Python itself may come with one.
        if status != 0 and set(unavailable(output)) & lacking():
            status = run([sys.executable, "-m", "pip", *arguments, "--no-build-isolation"])[0]
        if status != 0:
            explain("missing", f"{archive.name} could not be built", output)
        built += directory.glob("*.whl")
    wheels += built
    say(f"installing {len(wheels)} package{'s' * (len(wheels) != 1)}")
    if wheels and run_pip(env, "install", "--no-deps", *wheels)[0] != 0:
        for wheel in wheels:
            status, output = run_pip(env, "install", "--no-deps", wheel)
            if status != 0:
                explain("missing", f"{wheel.name} could not be installed", output)
    return [name_of(wheel.name.split("-")[0]) for wheel in built]


def source_files():
    files = {}
    for directory, inner, names in os.walk(SOURCE):
        inner[:] = [it for it in inner if it not in (".git", "node_modules", "__pycache__") and not it.endswith(".egg-info")]
        files.update({Path(directory, it): Path(directory, it).lstat().st_mtime_ns for it in names})
    return files


def copy_into(directory, file, relative):
    (directory / relative).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(file, directory / relative, follow_symlinks=False)


def install_local(number, env, local):
    """Returns its distribution, and whether it compiles anything. Without a build, its directory goes on the path."""
    directory, site = SOURCE / local["dir"], packages_dir(env)
    say(f"installing {directory}")
    before = source_files()
    status, output = run_pip(env, "install", "--no-deps", "--use-pep517", "--editable", directory)
    if status != 0:
        root = directory / "src" if (directory / "src").is_dir() else directory
        with open(site / "target.pth", "a") as paths:
            print(root, file=paths)
        if local["has_build_system"]:
            explain("note", f"{directory} could not be installed, so {root} is on Python's path instead", output)
        return None, False
    is_it = lambda it: json.loads(it.read_text("direct_url.json") or "{}").get("url") == directory.resolve().as_uri()
    distribution = next(filter(is_it, metadata.distributions(path=[str(site)])), None)
    libraries = [it for it in distribution and distribution.files or [] if it.suffix == ".so"]
    for library in libraries:
        copy_into(COMPILED / str(number), site / library, library)
        (site / library).unlink()
        (site / library).symlink_to(COMPILED / str(number) / library)
    is_temporary = lambda file: directory / "build" in file.parents or directory / "target" in file.parents
    made = [file for file, time in source_files().items() if before.get(file) != time and not is_temporary(file)]
    # Generated Python, such as a file with the version, serves every revision.
    compiles = any(file.suffix not in (".py", ".pyi") for file in made)
    for file in made:
        if compiles or file not in before:
            copy_into(WORK / ("project" if compiles else "tree"), file, file.relative_to(SOURCE))
    return distribution, compiles


def check_needs(number, env, extras_by_name):
    """Reports what these packages need and do not have. Only a build can tell what a setup.py asks for."""
    installed = {name_of(it.metadata["Name"]): it for it in metadata.distributions(path=[str(packages_dir(env))])}
    for name, extras in extras_by_name.items():
        for line in name in installed and installed[name].requires or []:
            try:
                need = Requirement(line)
            except InvalidRequirement:
                continue
            if need.marker and not any(need.marker.evaluate({"extra": extra}) for extra in ["", *extras]):
                continue
            need.marker, found = None, installed.get(name_of(need.name))
            if not found:
                report("wanted", f"{number} {need}")
                report("note", f"{name} needs {need.name}, which is not installed")
            elif not need.specifier.contains(found.version, prereleases=True):
                report("note", f"{name} needs {need}, and has {found.version}")


def add_tools(env, project):
    """Gives the environment `pip`, and the lock file's tool, which is told to use the environment as it is."""
    final = shlex.quote(str(mounted(env)))
    for name in ("pip", "pip3"):
        if not (env / "bin" / name).exists():
            write_script(env / "bin" / name, f'exec {final}/bin/python -m pip "$@"')
    (env / "pip.conf").write_text(f"[global]\nfind-links = {MOUNT}/wheels\ndisable-pip-version-check = true\n")
    (packages_dir(env) / "pip.pth").write_text(f"{MOUNT}/tools/pip\n")
    tool = project["export"] and project["export"]["tool"]
    is_fetched = tool and (FILES / "tools" / tool).exists()
    uv = f"{MOUNT}/tools/uv/bin/uv" if is_fetched else shutil.which("uv")
    if tool == "uv" and uv:
        variables = f"UV_PROJECT_ENVIRONMENT={final} UV_PYTHON={final} UV_NO_SYNC=1 UV_FROZEN=1 UV_OFFLINE=1"
        write_script(env / "bin/uv", f'{variables} exec {shlex.quote(uv)} "$@"')
    elif is_fetched and not (env / "bin" / tool).exists():
        start = f"import runpy, sys; sys.path.insert(0, '{MOUNT}/tools/{tool}'); runpy.run_module('{tool}', run_name='__main__')"
        python = shlex.quote(sys.executable)
        write_script(env / "bin" / tool, f'VIRTUAL_ENV={final} PIPENV_VERBOSITY=-1 exec {python} -I -c "{start}" "$@"')


def move_to_mount(env):
    for script in (env / "bin").iterdir():
        if script.is_file() and not script.is_symlink():
            content = script.read_bytes()
            if b"\0" not in content:
                script.write_bytes(content.replace(bytes(FILES), bytes(MOUNT)))


def build(number, env, project, downloads):
    """Returns the directories of the target that compile something."""
    venv.create(env, symlinks=True)
    (packages_dir(env) / "pip.pth").write_text(f"{FILES}/tools/pip\n")
    unchecked, compiling = {name: [] for name in install_downloads(env, downloads / str(number))}, []
    for local in project["locals"]:
        distribution, compiles = install_local(number, env, local)
        compiling += [local["dir"]] * compiles
        if distribution:
            offered = distribution.metadata.get_all("Provides-Extra") or []
            is_setup_only = local["dir"] == project["dir"] and not project["requirements"]["packages"]
            for_tests = list(filter(TEST_EXTRAS.fullmatch, offered)) * is_setup_only
            unchecked[name_of(distribution.metadata["Name"])] = local["extras"] + for_tests
    check_needs(number, env, unchecked)
    add_tools(env, project)
    move_to_mount(env)
    for index, _ in enumerate(project["own_venvs"]):
        links = WORK / f"venv-{number}-{index}"
        links.mkdir()
        for entry in env.iterdir():
            (links / entry.name).symlink_to(mounted(entry))
    return compiling


def add_chooser(envs, dirs):
    """Each program in bin/ runs that of the project which holds one of its arguments, or else the working directory."""
    deepest_first = sorted(zip(dirs, envs), key=lambda it: -len(it[0].parts))
    cases = "".join(
        f"        {shlex.quote(str(directory))}/*) exec {mounted(env)}/bin/\"$name\" \"$@\" ;;\n"
        for directory, env in deepest_first
        if directory != SOURCE
    )
    notice = f"echo {shlex.quote(f'auditdeck: outside every Python project; using the packages of {dirs[0]}')} >&2\n"
    (FILES / "bin").mkdir()
    write_script(
        FILES / "tools/choose",
        'name=${0##*/}\nfor place in "$@" .; do\n    [ -e "$place" ] || continue\n'
        '    case $(realpath -- "$place")/ in\n'
        f'{cases}    esac\ndone\n{notice * (dirs[0] != SOURCE)}exec {mounted(envs[0])}/bin/"$name" "$@"',
    )
    for name in {it.name for env in envs for it in (env / "bin").iterdir() if not it.name.lower().startswith("activate")}:
        (FILES / "bin" / name).symlink_to("../tools/choose")


def build_all():
    downloads, all_projects = Path(os.environ["DOWNLOADS"]), projects()
    shutil.copytree(downloads / "build", FILES / "wheels")
    if (downloads / "tools").exists():
        shutil.copytree(downloads / "tools", FILES / "tools", symlinks=True)
    (FILES / "tools/pip").mkdir(parents=True)
    (FILES / "tools/pip/pip").symlink_to(Path(pip.__file__).parent)
    (FILES / "tools/python").symlink_to(sys.executable)
    for script in ("build.py", "common.py"):
        shutil.copy(WORK / script, FILES / "tools")
    os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(FILES / "wheels"), PIP_NO_CACHE_DIR="1")
    envs = [FILES] if len(all_projects) == 1 else [FILES / "envs" / str(it) for it in range(len(all_projects))]
    compiling = [
        (number, str(mounted(env)), directory)
        for number, (env, project) in enumerate(zip(envs, all_projects))
        for directory in build(number, env, project, downloads)
    ]
    (FILES / "tools/compiling.json").write_text(json.dumps(compiling))
    if len(envs) > 1:
        add_chooser(envs, [SOURCE / project["dir"] for project in all_projects])


def compile_again():
    os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(MOUNT / "wheels"), PIP_NO_CACHE_DIR="1")
    for number, env, directory in json.loads((MOUNT / "tools/compiling.json").read_text()):
        with tempfile.TemporaryDirectory() as prefix:
            options = ["--no-deps", "--use-pep517", "--ignore-installed", "--prefix", prefix]
            status, output = run_pip(Path(env), "install", *options, "--editable", SOURCE / directory)
            if status != 0:
                show_end(output)
                sys.exit(1)
            site = packages_dir(Path(prefix))
            for library in site.rglob("*.so"):
                copy_into(COMPILED / str(number), library, library.relative_to(site))


if sys.argv[1:] == ["again"]:
    compile_again()
else:
    build_all()
