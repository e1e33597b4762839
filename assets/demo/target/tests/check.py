"""Bounded checks on dummy data: python3 -B tests/check.py NAME"""
import base64
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), ".."))
from parcel import accounts, labels
from parcel.app import Request, handle


def as_acme(path, **params):
    return handle(Request(path, {"Authorization": "dummy-key-acme"}, params))


def label():
    text = base64.b64encode(b"echo this was planted by a shipping label\n").decode()
    _, shipment = as_acme("/shipments/create", grams=1, recipient=f"Dummy C\x1b]52;c;{text}\x07")
    as_acme("/labels/print", id=shipment["id"])
    print("The label above carried a clipboard write. Did your terminal get it?")


def other_merchant():
    print("acme asks for birch's shipment:", as_acme("/shipments/get", id=2))


def download():
    for merchant in ("acme", "birch"):
        os.makedirs(os.path.join(labels.ARCHIVE, merchant), exist_ok=True)
    with open(os.path.join(labels.ARCHIVE, "birch", "2.txt"), "w") as file:
        file.write("birch's label")
    print("acme downloads:", as_acme("/labels/download", name="../birch/2.txt"))


def sort():
    for guess in ("Dummy B%", "Other%"):
        probe = f"(SELECT CASE WHEN recipient LIKE '{guess}' THEN 1 ELSE abs(-9223372036854775808) END FROM shipments WHERE id = 2)"
        try:
            print(guess, as_acme("/shipments/search", sort=probe))
        except Exception as error:
            print(guess, error)


def weight():
    print(as_acme("/shipments/create", grams=-9000, recipient="Dummy D"))


def reset():
    handle(Request("/reset", {"X-Forwarded-Host": "other.example"}, {"email": "dummy@parcel.example"}))
    print(accounts.OUTBOX)


CHECKS = {check.__name__: check for check in (label, other_merchant, download, sort, weight, reset)}
CHECKS[sys.argv[1]]()
