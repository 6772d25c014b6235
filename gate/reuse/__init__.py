"""The reuse guard: which rows were judged before, and what that leaves of the level."""
