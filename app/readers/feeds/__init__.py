"""One batch of a live trial's predictions or outcomes, read so that it fits the other batches."""

from app.readers.feeds.reading import read_outcomes, read_predictions

__all__ = ["read_outcomes", "read_predictions"]
