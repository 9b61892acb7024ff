"""Lets Python run this folder."""

import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[2])

from long.conformance.command import main  # noqa: E402

sys.exit(main())
