# Usage: guard.py MODULE ARGUMENT...
#
# Runs pip, or a tool that reads a lock file, unable to start another process. pip would start one to ask a source
# package for its metadata, which runs that package's code. At that moment the package's archive is copied to
# `source/`, and pip ends with a status of its own.
import os
import runpy
import shutil
import sys

from common import FOUND_SOURCE, SOURCE_SUFFIXES, WORK

archives = []


def watch(event, arguments):
    if event == "open" and isinstance(arguments[0], str) and arguments[0].endswith(SOURCE_SUFFIXES):
        if "pip-" in arguments[0]:
            archives.append(arguments[0])
    elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        if archives:
            shutil.copy(archives[-1], WORK / "source")
            os._exit(FOUND_SOURCE)
        raise PermissionError("a fetch may start no process")


sys.addaudithook(watch)
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
