"""Numbers as they stand in a sentence."""

from scoring.metrics import METRICS


def amount(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def per_row(objective: str) -> str:
    """What follows a gain. One in a metric of the whole sample is no mean over rows."""
    return "" if METRICS[objective].of_whole_sample else " per row"


def gain_text(gain: float, objective: str) -> str:
    return amount(gain) + per_row(objective)


def scale_text(scale: str) -> str:
    """What follows the name of a score."""
    return " on the log scale" if scale == "log" else ""


def p_text(p_value: float) -> str:
    return "p < 1e-12" if p_value < 1e-12 else f"p = {p_value:.3g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
