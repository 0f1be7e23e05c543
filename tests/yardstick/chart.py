"""Draw docs/ratios.svg from the tables in docs/performance.md.

    python3 chart.py
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
# Each series is the first table under its heading. The colours, like INK, show on white and on black.
SERIES = {"gRPC against ZooKeeper's best client": "#2f81f7", "The same Curator program on both": "#c9781a"}
INK = "#737b85"
TITLE = "latchd's throughput as a multiple of ZooKeeper's"
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 110, 660, 66, 15, 12
TICKS = [0.5, 1, 2, 5, 10, 20, 50]


def ratios(page: str, heading: str) -> dict[str, str]:
    lines = page.partition(f"## {heading}\n")[2].partition("\n## ")[0].splitlines()
    from_table = itertools.dropwhile(lambda line: not line.startswith("|"), lines)
    table = itertools.takewhile(lambda line: line.startswith("|"), from_table)
    rows = [[cell.strip(" `*") for cell in line.strip("|").split("|")] for line in table]
    if not rows or "ratio" not in rows[0]:
        sys.exit(f'performance.md has no table with a ratio column under "{heading}"')
    return {row[0]: row[rows[0].index("ratio")] for row in rows[2:]}


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words, quote=False)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 2}" fill="{colour}"/>'


def draw(series: dict[str, dict[str, str]]) -> Iterator[str]:
    """The scale is logarithmic, and the bars start at 1, where the two are level."""
    values = [1, *(float(ratio) for table in series.values() for ratio in table.values())]
    least, most = min(values), max(values)

    def x(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(ratio / least) / math.log(most / least)

    workloads = list(dict.fromkeys(itertools.chain(*series.values())))
    pitch = BAR * len(series) + GAP
    bottom = TOP + pitch * len(workloads)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + 24}"'
        f' font-family="system-ui, sans-serif" font-size="13" fill="{INK}">'
    )
    yield f"<title>{TITLE}</title>"
    yield text(LEFT, 18, f"{TITLE} (log scale)", ' font-size="15" font-weight="600"')
    for tick in (tick for tick in TICKS if least <= tick <= most):
        yield f'<path d="M{x(tick):.0f} {TOP - 6}V{bottom}" stroke="{INK}" opacity="{1 if tick == 1 else 0.25}"/>'
        yield text(x(tick), bottom + 16, f"{tick}×", ' text-anchor="middle"')
    for row, workload in enumerate(workloads):
        yield text(LEFT - 10, TOP + row * pitch + (pitch - GAP) / 2 + 3, workload, ' text-anchor="end"')
    for index, (heading, table) in enumerate(series.items()):
        legend = LEFT + index * 290
        yield box(legend, 33, BAR - 2, SERIES[heading])
        yield text(legend + BAR + 4, 44, heading)
        for workload, ratio in table.items():
            y = TOP + workloads.index(workload) * pitch + index * BAR
            start, end = sorted([x(1), x(float(ratio))])
            yield box(start, y, max(end - start, 2), SERIES[heading])
            yield text(end + 6, y + 11, f"{ratio}×", ' font-weight="600"')
    yield "</svg>"


if __name__ == "__main__":
    source = (DOCS / "performance.md").read_text()
    elements = draw({heading: ratios(source, heading) for heading in SERIES})
    (DOCS / "ratios.svg").write_text("".join(f"{element}\n" for element in elements))
