"""A round: parse, resolve, score, judge, store. `submit` runs them in that order."""
