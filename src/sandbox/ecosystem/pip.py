# pip, unable to start another process. `--only-binary` does not cover a wheel that depends on the URL of
# a source package, and pip would run that package's code to build it.
import runpy
import sys


def refuse(event, _):
    if event == "subprocess.Popen":
        raise PermissionError("auditdeck lets pip build nothing")


sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
