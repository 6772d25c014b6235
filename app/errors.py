"""Failures other than refusals. Only the API knows which HTTP status each one gets."""

from scoring.errors import DethroneError


class UnauthenticatedError(DethroneError):
    pass


class ForbiddenError(DethroneError):
    pass


class NotFoundError(DethroneError):
    pass


class RowsForgottenError(NotFoundError):
    """A round is on record, but its rows were deleted or pruned."""


class ConflictError(DethroneError):
    """The request disagrees with what is on record."""


class TooLargeError(DethroneError):
    pass


class UnavailableError(DethroneError):
    """The database cannot be reached now; the same request may work later."""

    # The driver's own words, for the operator alone: they may name hosts and users.
    cause: str | None = None


class StorageFullError(DethroneError):
    pass
