"""Markdown tables, printed row by row as the figures come in."""


def head(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: str | float | None) -> None:
    print("| " + " | ".join(map(_shown, cells)) + " |", flush=True)


def ratio(dividend: float | None, divisor: float | None) -> float | None:
    return dividend / divisor if dividend and divisor else None


def _shown(cell: str | float | None) -> str:
    if cell is None:
        return "fault"
    if isinstance(cell, str):
        return cell
    return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"
