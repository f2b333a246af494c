"""The shop's side of the crew, on SQLite. Run it to print the returns and the outbox."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crewq import TaskOutput, current_step

DATABASE = Path(__file__).with_name("shop.db")
TABLES = """
CREATE TABLE IF NOT EXISTS returns (id INTEGER PRIMARY KEY, key TEXT UNIQUE, order_number TEXT, reason TEXT);
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, key TEXT UNIQUE, email TEXT);
"""
ORDERS = {
    "A-1042": {"address": "purchasing@studio.example.com", "items": "6 desk lamps", "status": "delivered"},
    "A-1043": {"address": "office@bakery.example.com", "items": "2 filing cabinets", "status": "in transit"},
}


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.executescript(TABLES)
        yield db


def look_up_order(order_number: str) -> dict:
    """Gives an order's e-mail address, items, status and open returns. An order number looks like A-1000."""
    if order_number not in ORDERS:
        raise LookupError(f"There is no order {order_number}.")
    with transaction() as db:
        returns = db.execute("SELECT 'R-' || id, reason FROM returns WHERE order_number = ?", [order_number])
        return ORDERS[order_number] | {"returns": dict(returns)}


def open_return(order_number: str, reason: str) -> str:
    """Opens a return ticket for a delivered order, and gives the ticket's number."""
    if look_up_order(order_number)["status"] != "delivered":
        raise ValueError(f"Order {order_number} has not been delivered.")
    # A call that a crash interrupts runs again with the same key, and then finds the ticket that it opened.
    key = current_step().idempotency_key
    with transaction() as db:
        db.execute("INSERT OR IGNORE INTO returns VALUES (NULL, ?, ?, ?)", [key, order_number, reason])
        return db.execute("SELECT 'R-' || id FROM returns WHERE key = ?", [key]).fetchone()[0]


def goes_to_the_customer(output: TaskOutput) -> tuple[bool, str]:
    head = re.match(r"To: (\S+) *\nSubject: .*?(A-\d+).*\n\n", output.raw)
    if not head:
        return False, "Start with 'To: ADDRESS', then 'Subject: ' with the order's number, then an empty line."
    address, order_number = head.groups()
    if address != ORDERS.get(order_number, {}).get("address"):
        return False, f"{address} is not the address of order {order_number}. Look the order up."
    return True, output.raw


def send(output: TaskOutput) -> None:
    with transaction() as db:
        db.execute("INSERT OR IGNORE INTO outbox VALUES (NULL, ?, ?)", [current_step().idempotency_key, output.raw])


if __name__ == "__main__":
    with transaction() as db:
        print("Returns:", db.execute("SELECT 'R-' || id, order_number, reason FROM returns").fetchall())
        emails = [email for (email,) in db.execute("SELECT email FROM outbox")]
        print(f"Outbox: {len(emails)}", *emails, sep="\n\n")
