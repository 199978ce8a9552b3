"""A tool that is a Python function."""

import csv
from decimal import Decimal
from pathlib import Path

from mini_lsp.tools.function import read_only


@read_only
def column_total(path: Path, column: str) -> str:
    """Adds up one column of a CSV file that has a header row."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return str(sum(Decimal(row[column]) for row in csv.DictReader(file)))
