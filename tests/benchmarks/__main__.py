"""`make bench`, or `make bench ONLY="headline huge"`. Prints Markdown tables."""

import sys

from benchmarks import (
    accuracy,
    clouds,
    depth,
    everything,
    features,
    feeds,
    matrices,
    processors,
    robotics,
    scale,
)
from eigenframe.client import Client
from eigenframe.core.pool import thread_count
from support.servers import running_server

benchmarks = {
    benchmark.__name__: benchmark
    for module in (
        clouds,
        processors,
        everything,
        accuracy,
        robotics,
        features,
        depth,
        feeds,
        matrices,
        scale,
    )
    for benchmark in module.BENCHMARKS
}
if unknown := set(sys.argv[1:]) - set(benchmarks):
    sys.exit(f"unknown benchmark {unknown.pop()!r}; there are: {' '.join(benchmarks)}")
print(f"{thread_count()} threads. Peers run in this process, and the server in another.")
with (
    running_server() as (address, _),
    Client(address, shared_memory=False) as plain,
    Client(address) as local,
):
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]({"embedded": Client(), "gRPC": plain, "local server": local})
