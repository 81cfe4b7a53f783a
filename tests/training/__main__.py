"""python -m training [tree] [grid]: simulate, fit, and replace the product's weights."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from training.recipes import RECIPES, train

# Each set of weights has a process, and so a core, to itself.
os.environ.update(EIGENFRAME_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
with ProcessPoolExecutor(len(RECIPES), get_context("spawn")) as pool:
    list(pool.map(train, sys.argv[1:] or RECIPES))
