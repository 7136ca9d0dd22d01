from typing import Any


class Error(Exception):
    """The base of what npuc raises. The message is the compiler's or the runtime's."""


class CompileError(Error):
    """The model or an option was refused."""


class ScheduleError(CompileError):
    """A step was refused, and nothing has changed."""


class InputError(Error, ValueError):
    """The tensors of a call do not fit the model, and nothing has run."""


class RunError(Error):
    """An artifact could not be loaded, or a run failed."""


class TuneError(Error):
    """Tuning could not start or go on. The database has all that was measured."""

    summary: dict[str, Any] | None = None  # what npuc.tune returns, if the run had begun


class CompileWarning(UserWarning):
    """Something about a compile is doubtful, but does not stop it."""
