import os
import tempfile

from parcel.shipments import db

ARCHIVE = os.path.join(tempfile.gettempdir(), "parcel-labels")


def print_label(request, merchant):
    """Shows a label on the packing desk's terminal."""
    query = "SELECT recipient FROM shipments WHERE id = ? AND merchant = ?"
    (recipient,) = db.execute(query, [request.params["id"], merchant]).fetchone()
    print(f"+--- PARCEL ---\n| To: {recipient}\n+--------------")
    return 200, "printed"


def download(request, merchant):
    path = os.path.join(ARCHIVE, merchant, request.params["name"])
    with open(path) as label:
        return 200, label.read()
