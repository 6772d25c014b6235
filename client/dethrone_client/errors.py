"""What the client raises."""

from collections.abc import Mapping, Sequence
from typing import Any, Self


class DethroneError(Exception):
    """Programs may rely on `code`; `rows` names the first rows at fault."""

    def __init__(self, code: str, message: str, rows: Sequence[str] = ()) -> None:
        super().__init__(code, message, rows)
        self.code, self.message, self.rows = code, message, tuple(rows)

    def __str__(self) -> str:
        rows = f" First at fault: {'; '.join(self.rows)}." if self.rows else ""
        # The service's `detail` ends with them already.
        return self.message if " First at fault: " in self.message else self.message + rows


class ServiceError(DethroneError):
    """The service answered, and not with what was asked for."""

    status: int

    @classmethod
    def of(cls, problem: Mapping[str, Any]) -> Self:
        error = cls(problem["code"], problem["detail"], problem.get("rows", ()))
        error.status = problem["status"]
        return error


class UnreachableError(DethroneError):
    """No answer came, or only a gateway's. The request may still have taken effect."""


def bad_input(message: str) -> DethroneError:
    return DethroneError("bad_input", message)
