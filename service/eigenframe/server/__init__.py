"""The gRPC server."""

from eigenframe.contract import needs_extra

with needs_extra("server", "Running a server"):
    from eigenframe.server.lifecycle import Server, serve

__all__ = ["Server", "serve"]
