"""Live trials: predictions are stored first, and each batch of outcomes brings a look."""
