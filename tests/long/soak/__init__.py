"""Long and timed checks of the daemon as a service."""

import sys

from tools.support.daemon import ROOT

PACKAGE = ROOT / "client/python"
sys.path.insert(0, str(PACKAGE))
