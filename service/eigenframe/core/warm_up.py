"""Loading or compiling every kernel, so that no later call waits for one."""

import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from eigenframe.contract import Cloud, FitOptions
from eigenframe.core import jit
from eigenframe.core.analyses import MODULES, analyse
from eigenframe.core.kernel_cache import writable_folder
from eigenframe.core.matrices import fit, project
from eigenframe.core.numbering import ascending_order
from eigenframe.core.pool import STEP, thread_count


def warm_up() -> None:
    """The compiler uses one core, so a second process works through the list from its far end."""
    with ExitStack() as helpers:

        def start_helper() -> None:
            if thread_count() > 1 and writable_folder():
                # -P keeps this file's folder off the path, where it could hide other modules.
                flags = ["-P"] if sys.version_info >= (3, 11) else []
                command = [sys.executable, *flags, __file__]
                helper = subprocess.Popen(command, stderr=subprocess.DEVNULL)
                helpers.enter_context(helper)
                helpers.callback(helper.kill)

        jit.before_compiling.append(start_helper)
        try:
            _run_everything(MODULES.values())
        finally:
            if start_helper in jit.before_compiling:
                jit.before_compiling.remove(start_helper)


def _run_everything(analyses: Iterable[Any]) -> None:
    sheet = np.random.default_rng(0).random((256, 2)) @ [[1, 0, 1], [0, 1, 0]]
    samples = [Cloud(sheet.astype(precision)) for precision in (np.float32, np.float64)]
    for module in analyses:
        for sample in samples:
            for cloud, options in module.warm_up_calls(sample):
                analyse(cloud, options)
    for sample in samples:
        project(fit(sample.points, None, FitOptions(center=False)), sample.points, "error")
    fit(sheet[:, :2], None, FitOptions())
    fit(np.tile(samples[0].points, len(sheet)), None, FitOptions(components=2))
    ascending_order(np.arange(STEP + 1))


if __name__ == "__main__":
    _run_everything(reversed(MODULES.values()))
