"""Prints Markdown tables, a row at a time."""


class Table:
    def __init__(self, title: str, *columns: str) -> None:
        self.widths = [max(len(column), 9) for column in columns]
        print(f"\n{title}\n")
        self.row(*columns)
        self.row(*("-" * width for width in self.widths))

    def row(self, *cells: object) -> None:
        texts = ("-" if cell is None else str(cell) for cell in cells)
        print("|", " | ".join(map(str.ljust, texts, self.widths)), "|", flush=True)


def share(part: int, total: int) -> str:
    return f"{part / total:.2%} of {total}" if total else "no samples"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
