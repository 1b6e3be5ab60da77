"""Writes the made-up books in data/. The same seed gives the same files."""

import csv
import random
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

TODAY = date(2026, 3, 2)
DATA = Path(__file__).parent / "data"
Row = list[object]


def save(name: str, header: str, rows: list[Row]) -> None:
    with (DATA / name).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([header.split(","), *rows])


def main() -> None:
    chance = random.Random(7)

    def money(most: int) -> Decimal:
        return Decimal(chance.randrange(5_000, most * 100)).scaleb(-2)

    def day(first: int, last: int) -> date:
        return TODAY + timedelta(days=chance.randint(first, last))

    invoices: list[Row] = []
    journal: list[Row] = []
    for number in range(1, 61):
        invoice, due, amount = f"INV-{number:03}", day(-75, 60), money(9_000)
        is_paid = chance.random() < (0.6 if due < TODAY else 0.1)
        invoices.append([invoice, f"Customer {chance.choice('ABCDEFGH')}", due, amount, "paid" if is_paid else "open"])
        journal.append([invoice, "invoiced", due, amount])
        if is_paid:
            journal.append([invoice, "received", due, -amount])
    bills: list[Row] = [
        [f"BILL-{n:03}", f"Supplier {chance.choice('KLMNP')}", day(0, 41), money(12_000)] for n in range(1, 26)
    ]
    weeks: list[Row] = [[TODAY + timedelta(weeks=week), money(30_000)] for week in range(6)]

    DATA.mkdir(exist_ok=True)
    save("invoices.csv", "invoice,customer,due,amount,status", invoices)
    save("journal.csv", "invoice,entry,due,amount", journal)
    save("bills.csv", "bill,supplier,due,amount", bills)
    save("forecast.csv", "week,cash_in", weeks)


if __name__ == "__main__":
    main()
