"""The queries of deletion and pruning, which reach into every table."""
