"""One exception root, split into refusals and failures to get an answer."""

from collections.abc import Iterator
from contextlib import contextmanager


class EigenframeError(Exception):
    """Root of every error that eigenframe raises on purpose."""


class InvalidInput(EigenframeError, ValueError):
    """The request was refused. Sending it again cannot help."""


class FileError(InvalidInput):
    """A file could not be read or written."""


class TooLarge(InvalidInput):
    """The request is past a stated limit."""


class TransportError(EigenframeError):
    """No answer arrived. The same request may succeed later."""


class Unavailable(TransportError):
    """No server answered at the address."""


class Overloaded(TransportError):
    """The server had no room for the call."""


class DeadlineExceeded(TransportError):
    """The call's timeout ran out."""


class ServerError(EigenframeError):
    """The server failed on a request that it should have handled."""


class MissingExtra(EigenframeError, ImportError):
    """An optional part of eigenframe is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs the '{extra}' extra, eigenframe[{extra}] ({error}). "
            f"In a checkout, run: pip install '.[{extra}]'"
        ) from error
