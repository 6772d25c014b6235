"""Rounds of one champion, each on rows that no earlier round had."""

import numpy as np

SHAPES = ("timed", "keyed", "keyed classes", "keyed rounded", "bare")


def fresh_rows(shape, number, size):
    """The dataset of the round with that number, and the signal that fits make a guess at."""
    random = np.random.default_rng([number, size])
    signal = random.normal(size=size)
    y = signal + random.normal(size=size)
    y = y.round(3) if "rounded" in shape else y
    dataset = {"y": (y > 0).astype(int).tolist() if "classes" in shape else y.tolist()}
    if shape == "timed":
        dataset["time"] = list(range(number * size, (number + 1) * size))
    elif "keyed" in shape:
        # In no order, as the ids of customers are.
        dataset["keys"] = {"id": [f"{each:x}" for each in random.integers(2**62, size=size)]}
    return dataset, signal


def guessing_fit(shape, name, signal):
    guess = signal + np.random.default_rng(list(name.encode())).normal(0, 0.3, len(signal))
    if "classes" in shape:
        chance = 1 / (1 + np.exp(-1.6 * guess))
        chances = np.column_stack([1 - chance, chance]).tolist()
        return {
            "name": name,
            "predictions": {"kind": "probabilities", "classes": ["0", "1"], "values": chances},
        }
    return {"name": name, "predictions": {"kind": "point", "values": guess.tolist()}}


def fresh_round(shape, number, size):
    dataset, signal = fresh_rows(shape, number, size)
    return {
        "dataset": dataset,
        "champion": guessing_fit(shape, "champion", signal),
        "challengers": [guessing_fit(shape, f"challenger{number}", signal)],
    }
