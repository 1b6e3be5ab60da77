"""A script such as a model writes for the task. It runs in the `python` plugin."""

import json
from collections import Counter, defaultdict
from decimal import Decimal

import openpyxl
import tools

received: defaultdict[str, Decimal] = defaultdict(Decimal)
for payment in json.loads(tools.http_fetch(url="http://127.0.0.1:8765/payments.json", raw=True)):
    received[payment["reference"]] += Decimal(payment["amount"])

book = openpyxl.load_workbook("books/invoices.xlsx")
sheet = book.worksheets[0]
sheet["C1"] = "Status"
statuses, lines = [], []
for invoice, amount, status in sheet.iter_rows(min_row=2):
    due, paid = Decimal(str(amount.value)), received[invoice.value]
    status.value = "paid" if paid == due else "differs" if paid else "unpaid"
    statuses.append(status.value)
    if paid != due:
        lines.append(f"- {invoice.value}: {due} due, {paid} received\n")
book.save("books/invoices.xlsx")
tools.files_write(path="books/differences.md", content="".join(lines))
dict(Counter(statuses))
