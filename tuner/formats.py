"""Numbers as both the commands and the pages write them."""


def percent(fraction: float | None, signed: bool = True, *, missing: str = "-", minus: str = "-") -> str:
    """Small changes get more decimals, so that 0.003% does not read as none."""
    if fraction is None:
        return missing
    if abs(fraction) < 5e-8:
        return "0%"
    decimals = 2 if abs(fraction) >= 9.95e-5 else 4 if abs(fraction) >= 1e-6 else 5
    return f"{fraction:{'+' if signed else ''}.{decimals}%}".replace("-", minus)


def chance(probability: float | None, *, missing: str = "-", under: str = "<", over: str = ">") -> str:
    """Never 0% or 100%: it is estimated from a finite number of draws."""
    if probability is None:
        return missing
    return f"{over}99%" if probability > 0.99 else f"{under}1%" if probability < 0.01 else f"{probability:.0%}"


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"
