"""Writes the made-up workbook. It runs in the `python` plugin."""

import openpyxl

book = openpyxl.Workbook()
for row in [("Invoice", "Amount"), ("INV-1", 1200), ("INV-2", 80.3), ("INV-3", 540), ("INV-4", 99)]:
    book.worksheets[0].append(row)
book.save("books/invoices.xlsx")
