"""The back end that calls the core in this process."""

from typing import Any

from eigenframe.contract import Cloud, needs_extra

with needs_extra("server", "Computing without a server address"):
    from eigenframe.core.analyses import analyse


class Embedded:
    def analyse(self, cloud: Cloud, options: Any, timeout: float) -> Any:
        return analyse(cloud, options)

    def close(self) -> None:
        """There is nothing to release: the thread pool belongs to the process."""
