"""Certificates and keys, checked here because gRPC says only that a connection failed."""

import ssl
from os import PathLike
from pathlib import Path

from eigenframe.contract import FileError


def read_authority(path: str | PathLike[str]) -> bytes:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"{path}: cannot use this as a PEM certificate: {error.strerror}") from None


def read_identity(key: str | PathLike[str], cert: str | PathLike[str]) -> tuple[bytes, bytes]:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
        return Path(key).read_bytes(), Path(cert).read_bytes()
    except OSError as error:
        raise FileError(
            f"{cert} and {key} must be a PEM certificate and its unencrypted key: {error.strerror}"
        ) from None
