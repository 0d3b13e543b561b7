#!/usr/bin/env python3
"""Build an Excel workbook from the fetched issues."""

from __future__ import annotations

import argparse
import re
import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from query_issues import open_issues

DAYS_TO_CLOSE = "julianday(closed_at) - julianday(created_at)"
TOTALS = f"""sum(state = 'open') AS Open, sum(state = 'closed') AS Closed,
    round(avg({DAYS_TO_CLOSE}), 1) AS "Mean days to close" """
SHEETS = {
    "Issues": f"""
        SELECT number AS Number, title AS Title, state AS State,
            (SELECT group_concat(label, ', ') FROM labels WHERE number = i.number) AS Labels,
            (SELECT group_concat(assignee, ', ') FROM assignees WHERE number = i.number)
                AS Assignees,
            milestone AS Milestone, author AS Author, comments AS Comments,
            created_at AS "Opened (UTC)", closed_at AS "Closed (UTC)",
            round({DAYS_TO_CLOSE}, 1) AS "Days to close", url AS Link
        FROM issues AS i ORDER BY state DESC, number DESC""",
    "By label": f"""
        SELECT coalesce(label, '(none)') AS Label, {TOTALS}
        FROM issues LEFT JOIN labels USING (number) GROUP BY 1 ORDER BY Open DESC, 1""",
    "By assignee": f"""
        SELECT coalesce(assignee, '(none)') AS Assignee, {TOTALS}
        FROM issues LEFT JOIN assignees USING (number) GROUP BY 1 ORDER BY Open DESC, 1""",
    "By month": """
        SELECT substr(moment, 1, 7) AS Month, sum(change > 0) AS Opened, sum(change < 0) AS Closed,
            sum(sum(change)) OVER (ORDER BY substr(moment, 1, 7)) AS "Open at the end"
        FROM (SELECT created_at AS moment, 1 AS change FROM issues
            UNION ALL SELECT closed_at, -1 FROM issues WHERE state = 'closed')
        GROUP BY 1 ORDER BY 1""",
}
WIDEST_COLUMN = 70
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_cell(cell: Any, heading: str, value: Any) -> None:
    if value and heading.endswith("(UTC)"):
        cell.value = datetime.fromisoformat(value.removesuffix("Z"))
        cell.number_format = "yyyy-mm-dd hh:mm"
    elif isinstance(value, str):
        cell.value = NOT_IN_XML.sub("", value)
        cell.data_type = "s"  # A title that starts with = must not become a formula.
        if heading == "Link" and value.startswith("https://"):
            cell.hyperlink, cell.style = cell.value, "Hyperlink"
    else:
        cell.value = value


def fill(sheet: Any, rows: sqlite3.Cursor) -> None:
    headings = [column[0] for column in rows.description]
    sheet.append(headings)
    for number, row in enumerate(rows, start=2):
        for index, heading in enumerate(headings):
            write_cell(sheet.cell(number, index + 1), heading, row[index])
    for column in sheet.columns:
        column[0].style = "Headline 3"
        longest = max(len(str(cell.value or "")) for cell in column)
        sheet.column_dimensions[column[0].column_letter].width = min(longest + 4, WIDEST_COLUMN)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = sheet.dimensions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", type=Path, default="issues.db")
    parser.add_argument("--output", type=Path, default="issues.xlsx")
    args = parser.parse_args()
    try:
        from openpyxl import Workbook
    except ImportError:
        sys.exit("openpyxl is missing. The user can add it with: skillkit run --install-deps")

    workbook = Workbook()
    workbook.remove(workbook.active)
    try:
        with closing(open_issues(args.database)) as issues:
            for title, query in SHEETS.items():
                fill(workbook.create_sheet(title), issues.execute(query))
        workbook.save(args.output)
    except sqlite3.Error as error:
        sys.exit(f"Cannot read {args.database}: {error}. Run fetch_issues.py first.")
    except OSError as error:
        sys.exit(f"Cannot write {args.output}: {error.strerror}")
    total = workbook["Issues"].max_row - 1
    print(f"Wrote {total:,} issues to {args.output}. Sheets: {', '.join(SHEETS)}")


if __name__ == "__main__":
    main()
