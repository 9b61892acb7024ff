"""Lets Python run this folder."""

import os
import sys

# Imports start at tests/; and the cores are for the compilers, not for BLAS.
sys.path[0] = os.path.abspath(f"{sys.path[0]}/../..")
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from long.edge.command import main  # noqa: E402

sys.exit(main())
