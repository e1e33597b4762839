"""The steps of the PoC, which call the target's own code."""

import os
import sys
@if unittest
from @FRAMEWORK@ import TestCase
@end

@IMPORT@

TOKEN = os.environ.get("POC_TOKEN")


def secret():
    """What `setup` left, for a step to plant where the target keeps such data. Never print it."""
    with open("/scratch/secret") as file:
        return file.read()


def report(what):
    print("\nVULNERABLE:", what, flush=True)


def @PREFIX@attack():
    # @ATTACK@
    raise NotImplementedError("the attack is unfinished")


def @PREFIX@control():
    # @CONTROL@
    raise NotImplementedError("the control is unfinished")
@if witness


def @PREFIX@witness():
    # @WITNESS@
    raise NotImplementedError("the witness is unfinished")
@end
@if library


globals()[sys.argv[1]]()
@end
@if unittest


class Poc(TestCase):
    def test_step(self):
        globals()[os.environ["POC_STEP"]]()
@end
