"""How explanations and reports write bytes, times and counts."""


def size(count: float) -> str:
    return _scaled(count, ("B", "kB", "MB", "GB", "TB"))


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e9, ("ns", "us", "ms", "s"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _scaled(amount: float, units: tuple[str, ...]) -> str:
    """Three digits, in the first unit that needs no more. Each is 1,000 of the last."""
    for unit in units:
        if amount < 999.5:
            return f"{amount:.3g} {unit}"
        amount /= 1000
    return f"{amount * 1000:,.0f} {units[-1]}"
