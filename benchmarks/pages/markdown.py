"""Figures and tables as the pages print them."""

import math


def table(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def with_error(row, name):
    """0.960(4) is 0.960 ± 0.004."""
    value, error = row[name], row[f"{name}_error"]
    decimals = max(-math.floor(math.log10(error / 2)), 0)
    return f"{value:.{decimals}f}({error * 10**decimals:.0f})"


def listed(words):
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def span(values, style):
    low, high = (format(end(values), style) for end in (min, max))
    return low if low == high else f"{low} to {high}"


def commits(*entries):
    """Those of tagforge that the entries measured."""
    return ", ".join(sorted({f"`{entry['measured']['commit']}`" for entry in entries}))
