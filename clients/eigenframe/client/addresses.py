"""Where a client's calls go: the forms of an address, and the machines behind its names."""

import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from eigenframe.contract import InvalidInput, Unavailable

Place = tuple[str, int]
"""A numeric host, and a port."""


def split(address: str | Sequence[str]) -> list[str]:
    given = address
    if isinstance(address, str):
        whole = address.startswith(("unix:", "ipv4:", "ipv6:"))
        address = [address] if whole else [part.strip() for part in address.split(",")]
    well_formed = isinstance(address, Sequence) and all(
        isinstance(one, str) and ":" in one and not one.startswith(("http://", "https://"))
        for one in address
    )
    if not (well_formed and address):
        raise InvalidInput(f"the address must be HOST:PORT or unix:PATH, got {given!r}")
    for one in address if len(address) > 1 else ():
        host, _, port = one.rpartition(":")
        if not port.isdecimal() or host == "unix":
            raise InvalidInput(f"each of several addresses must be HOST:PORT, got {one!r}")
    return list(address)


def is_one_machine(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return host == "localhost" or address.startswith("unix:")


def may_be_this_machine(addresses: list[str]) -> bool:
    """Replicas are left to gRPC, which spreads calls over them."""
    first, *others = addresses
    has_place = first.startswith("unix:") or first.rpartition(":")[2].isdecimal()
    return not others and has_place and is_one_machine(first)


def may_change(address: str) -> bool:
    """Whether it is a name, under which replicas may come and go."""
    host, _, port = address.removeprefix("dns:///").rpartition(":")
    return port.isdecimal() and ":" not in host and not is_one_machine(address)


def look_up(addresses: list[str]) -> set[Place]:
    places: set[Place] = set()
    for address in addresses:
        host, _, port = address.removeprefix("dns:///").rpartition(":")
        resolve = partial(socket.getaddrinfo, host.strip("[]"), port, type=socket.SOCK_STREAM)
        with suppress(OSError, UnicodeError):  # A replica that is down may have no address now.
            places |= {(str(place[0]), int(port)) for *_, place in resolve()}
    return places


def as_target(places: set[Place], addresses: list[str]) -> str:
    """gRPC takes a list only of numeric addresses, all of one family."""
    if not places:
        raise Unavailable(f"none of these names resolves: {', '.join(addresses)}")
    ordered = sorted(places)
    if not any(":" in host for host, _ in ordered):
        return "ipv4:" + ",".join(f"{host}:{port}" for host, port in ordered)
    mapped = ((host if ":" in host else f"::ffff:{host}", port) for host, port in ordered)
    return "ipv6:" + ",".join(f"[{host}]:{port}" for host, port in mapped)
