"""The times as bars, one group for each workload."""

from html import escape

COLOURS = ["#9aa0a6", "#d9822b", "#b0568f", "#5c9e5c", "#7a6fc0"]
SUBJECT_COLOUR = "#1f6feb"
LEFT, LONGEST, BAR, GAP = 170, 430, 16, 12


def draw(seconds: dict[str, dict[str, float]]) -> str:
    """Each group has its own scale, since only times from one workload can be compared."""
    shapes, top = [], GAP
    for workload, times in seconds.items():
        shapes.append(f'<text x="10" y="{top + 12}" font-weight="bold">{escape(workload)}</text>')
        for place, (engine, taken) in enumerate(times.items()):
            width = LONGEST * taken / max(times.values())
            colour = SUBJECT_COLOUR if place == len(times) - 1 else COLOURS[place % len(COLOURS)]
            shapes += [
                f'<text x="{LEFT - 8}" y="{top + 12}" text-anchor="end">{escape(engine)}</text>',
                f'<rect x="{LEFT}" y="{top + 1}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}"/>',
                f'<text x="{LEFT + width + 6:.1f}" y="{top + 12}">{taken:.2f} s</text>',
            ]
            top += BAR
        top += GAP
    size = f'width="{LEFT + LONGEST + 70}" height="{top}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *shapes, "</svg>", ""])
