"""Draw a comparison as one HTML file that needs nothing else."""

from __future__ import annotations

from html import escape
from pathlib import Path
from string import Template

from comparison import CHANGES, Change, Comparison

TEMPLATE = Path(__file__).parent.parent / "assets" / "report-template.html"
MOST_BARS = 20
ROW_HEIGHT = 34
BARS_LEFT, BARS_WIDTH = 290, 420
LONGEST_LABEL = 24


def render(comparison: Comparison) -> str:
    total = comparison.total
    largest = sorted(comparison.changes, key=lambda change: -abs(change.difference))[:MOST_BARS]
    scope = "by product" if len(comparison.changes) <= MOST_BARS else f"({MOST_BARS} largest)"
    texts = {
        "headline": comparison.headline,
        "file": comparison.file,
        "unit": f" Amounts in {comparison.currency}." if comparison.currency else "",
        "before": comparison.before.name,
        "after": comparison.after.name,
        "before_days": f"{comparison.before.start} to {comparison.before.end}",
        "after_days": f"{comparison.after.start} to {comparison.after.end}",
        "total_before": f"{total.before:,.2f}",
        "total_after": f"{total.after:,.2f}",
        "total_change": f"{total.difference:+,.2f}",
        "total_remark": total.remark,
        "total_direction": direction(total),
        "chart_title": f"Change in sales {scope}",
        "query": CHANGES,
    }
    return Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
        {name: escape(text) for name, text in texts.items()},
        notes="".join(f'<p class="note">{escape(note)}</p>' for note in comparison.notes),
        chart=chart(sorted(largest, key=lambda change: change.difference)),
        rows="\n".join(map(table_row, comparison.changes)),
    )


def direction(change: Change) -> str:
    if change.difference == 0:
        return "flat"
    return "fell" if change.difference < 0 else "rose"


def table_row(change: Change) -> str:
    return (
        f'<tr><th scope="row">{escape(change.product)}</th>'
        f"<td>{change.before:,.2f}</td><td>{change.after:,.2f}</td>"
        f'<td class="{direction(change)}">{change.difference:+,.2f}</td>'
        f'<td class="{direction(change)}">{change.remark}</td></tr>'
    )


def chart(changes: list[Change]) -> str:
    """Draw falls to the left of a zero line and rises to its right, on one scale."""
    reach = [0, *(change.difference for change in changes)]
    scale = BARS_WIDTH / (max(reach) - min(reach) or 1)
    zero = BARS_LEFT - min(reach) * scale
    height = ROW_HEIGHT * len(changes)
    shapes = []
    for row, change in enumerate(changes):
        middle = (row + 0.5) * ROW_HEIGHT
        tip = zero + change.difference * scale
        anchor, value_at = ("end", tip - 8) if change.difference < 0 else ("start", tip + 8)
        name = change.product
        label = name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…"
        shapes.append(
            f'<g><title>{escape(name)}</title><text y="{middle}">{escape(label)}</text>'
            f'<rect class="{direction(change)}" x="{min(zero, tip):.1f}" y="{middle - 10}" '
            f'width="{abs(tip - zero):.1f}" height="20" rx="2"/>'
            f'<text class="{direction(change)}" x="{value_at:.1f}" y="{middle}" '
            f'text-anchor="{anchor}">{change.difference:+,.2f}</text></g>'
        )
    shapes.append(f'<line x1="{zero:.1f}" x2="{zero:.1f}" y2="{height}"/>')
    body = "\n".join(shapes)
    return f'<svg viewBox="0 0 820 {height}" role="img" aria-labelledby="chart">\n{body}\n</svg>'
