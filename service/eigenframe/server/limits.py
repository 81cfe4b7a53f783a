"""What a request would cost, and refusing it at once if that is past a limit."""

from eigenframe.contract import Cloud, FitOptions, TooLarge
from eigenframe.contract.analyses import Analyses
from eigenframe.core.analyses import cost_of
from eigenframe.core.costs import Cost
from eigenframe.core.matrices import cost as costs
from eigenframe.server.settings import Settings, flag_of, limits_of

MIB = 1 << 20
_SMALLER_CLOUD = "Split or thin the cloud, or use `eigenframe tiles`"
_SMALLER_MATRIX = "Give fit an iterator of row blocks, or ask for fewer components"
_UNPROJECTING_COPIES = 2
"""Of a depth image's points: themselves, and the arrays that they are worked out from."""


def unprojecting_bytes(cloud: Cloud) -> int:
    return 0 if cloud.depth is None else _UNPROJECTING_COPIES * cloud.depth.unprojected_bytes


class Limits:
    def __init__(self, settings: Settings) -> None:
        self.values = limits_of(settings)

    def check(self, name: str, amount: float, what: str, remedy: str) -> None:
        """`what` has a place for the amount."""
        if amount > self.values[name]:
            raise TooLarge(
                f"{what.format(f'{amount:,.0f}')}, and the server's limit is "
                f"{self.values[name]:,} ({flag_of(name)}). {remedy}; or use the embedded "
                "Client(), or raise the limit"
            )

    def check_cloud_size(self, points: int, size: int) -> None:
        self.check("max_points", points, "the request has {} points", _SMALLER_CLOUD)
        self.check_message_size(size, _SMALLER_CLOUD)

    def check_message_size(self, size: int, remedy: str = "Split or thin it") -> None:
        self.check("max_message_mib", -(-size // MIB), "the request has {} MiB", remedy)

    def cloud_cost(self, cloud: Cloud, analyses: Analyses, size: int, copies: int) -> Cost:
        """Of a request of `size` bytes, where sending makes `copies` of what travels."""
        seconds = 0.0
        memory = size * copies + unprojecting_bytes(cloud)
        for options in analyses.values():
            self.check_cloud_size(len(cloud) + options.further_points(), size)
            k = options.searched_neighbours(len(cloud))
            self.check("max_k", k, "k is {}", "Use radius alone, or thin the cloud")
            cost = cost_of(cloud, options, copies)
            seconds += cost.seconds
            memory += cost.memory
        return self._checked(Cost(seconds, memory), f"{_SMALLER_CLOUD}, or ask for fewer outputs")

    def fit_cost(
        self, shape: tuple[int, int], itemsize: int, options: FitOptions, *, streamed: bool
    ) -> Cost:
        """A `streamed` matrix is never held, and `shape` is what has come of it."""
        self.check_width(shape[1])
        count = min(options.components or min(shape), *shape)
        # LAPACK cannot be interrupted, so its time is checked beforehand.
        unbroken = costs.unbroken_seconds(shape, count, streamed=streamed)
        self.check("max_seconds", unbroken, "this fit would take about {} s", _SMALLER_MATRIX)
        cost = costs.of_streamed_fit(shape) if streamed else costs.of_fit(shape, itemsize, count)
        return self._checked(cost, _SMALLER_MATRIX)

    def product_cost(self, rows: int, model_shape: tuple[int, ...]) -> Cost:
        """Of projecting or reconstructing some rows, with the model held meanwhile."""
        count, width = model_shape
        self.check_width(width)
        return self._checked(costs.of_product(rows, count, width), "Send fewer rows in a message")

    def check_width(self, width: int) -> None:
        self.check("max_width", width, "the matrix has {} variables", "Use fewer of them")

    def _checked(self, cost: Cost, remedy: str) -> Cost:
        needed = -(-cost.memory // MIB)
        self.check("max_memory_mib", needed, "the request could need {} MiB of memory", remedy)
        return cost
