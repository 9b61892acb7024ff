"""Lets Python run this folder."""

import os
import sys

# Imports start at tests/; and no thread of BLAS may spin beside a timed run.
sys.path[0] = os.path.abspath(f"{sys.path[0]}/../..")
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from long.provider.command import main  # noqa: E402

sys.exit(main())
