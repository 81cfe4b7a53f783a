"""Real servers in other processes, on loopback, for tests and benchmarks."""

import re
import subprocess
import sys
from contextlib import contextmanager

EIGENFRAME = [sys.executable, "-m", "eigenframe.cli"]


@contextmanager
def running_server(listen="127.0.0.1:0", command=EIGENFRAME, **popen):
    """Yields (address, process) once the server says that it is serving."""
    arguments = [*command, "serve", "--listen", listen]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            said = ""
            while not (serving := re.search(r"SERVING on (\S+)", said)):
                line = process.stderr.readline()
                assert line, f"the server ended: {said}"
                said += line
            yield serving[1], process
        finally:
            process.kill()
