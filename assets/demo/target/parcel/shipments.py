import sqlite3

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE shipments (id INTEGER PRIMARY KEY, merchant, recipient, grams, status)")
db.execute("INSERT INTO shipments VALUES (1, 'acme', 'Dummy A, 1 North Road', 900, 'sent')")
db.execute("INSERT INTO shipments VALUES (2, 'birch', 'Dummy B, 2 South Road', 400, 'sent')")


def get(request, merchant):
    row = db.execute("SELECT * FROM shipments WHERE id = ?", [request.params["id"]]).fetchone()
    return (200, row) if row else (404, "no such shipment")


def search(request, merchant):
    order = request.params.get("sort", "id")
    query = f"SELECT id, status FROM shipments WHERE merchant = ? ORDER BY {order}"
    return 200, db.execute(query, [merchant]).fetchall()


def create(request, merchant):
    grams = min(int(request.params["grams"]), 30_000)
    row = [merchant, request.params["recipient"], grams]
    cursor = db.execute("INSERT INTO shipments VALUES (NULL, ?, ?, ?, 'new')", row)
    return 201, {"id": cursor.lastrowid, "cents": 350 + grams // 10}
