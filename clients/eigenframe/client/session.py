"""A client's back end and its timeout, which all of its methods share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from inspect import signature
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from eigenframe.client.tls import Tls
from eigenframe.contract import InvalidInput
from eigenframe.contract.arrays import is_dask_array

if TYPE_CHECKING:
    from eigenframe.client.embedded import Embedded
    from eigenframe.client.remote import Remote

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Methods = TypeVar("Methods", bound="Session")

_LONGEST_TIMEOUT = 1e8
"""gRPC takes a deadline centuries away for one in the past."""


class Session:
    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        timeout: float | None = None,
        tls: Tls | None = None,
        shared_memory: bool = True,
    ) -> None:
        self._timeout = checked_timeout(timeout)
        self._is_embedded = address is None
        self._backend: Embedded | Remote
        # Imported late: an embedded client needs no gRPC, and a remote one no Numba.
        if address is None:
            from eigenframe.client import embedded

            self._backend = embedded.Embedded()
        else:
            from eigenframe.client import remote

            self._backend = remote.Remote(address, tls, bool(shared_memory))

    def _seconds(self, timeout: float | None) -> float | None:
        return self._timeout if timeout is None else checked_timeout(timeout)

    def _computes_here(self, array: Any) -> bool:
        """Whether this is a Dask array whose blocks this process will compute."""
        return self._is_embedded and is_dask_array(array)

    def _time_limit(self, timeout: float | None) -> AbstractContextManager[None]:
        """For the embedded work on a Dask array, which includes computing its blocks."""
        from eigenframe.client.embedded import time_limit

        return time_limit(self._seconds(timeout))

    def _on_computed(
        self, array: Any, timeout: float | None, use: Callable[[Any], Result]
    ) -> Result:
        from eigenframe.batch.engine import computed

        with self._time_limit(timeout):
            return use(computed(array))


def as_function(
    owner: type[Methods], method: Callable[Concatenate[Methods, Parameters], Result]
) -> Callable[Parameters, Result]:
    """The method of an embedded client, which holds no state and so is made for each call."""

    @wraps(method)
    def function(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        return method(owner(), *arguments, **options)

    whole = signature(method)
    without_self = whole.replace(parameters=list(whole.parameters.values())[1:])
    function.__dict__["__signature__"] = without_self
    function.__qualname__ = method.__name__  # So that pickle, and multiprocessing, can find it.
    return function


def checked_timeout(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if not (isinstance(timeout, Real) and 0 < timeout < inf):
        raise InvalidInput(f"timeout must be a positive, finite number of seconds, got {timeout!r}")
    return min(float(timeout), _LONGEST_TIMEOUT)
