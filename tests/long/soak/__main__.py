"""Runs the named checks, prints their figures, and fails if one misses its bound."""

import argparse
import sys
from pathlib import Path

from tools.support.confinement import NoCgroup
from tools.support.daemon import BUILD

from long.soak import endurance, figures, footprint, large, loading, overlap, sizes
from long.soak.setting import Setting

CHECKS = {
    "endurance": endurance.endurance,
    "streams": endurance.on_streams,
    "sizes": sizes.level,
    "resizing": sizes.resizing,
    "overload": figures.overload,
    "urgency": figures.urgency,
    "splitting": figures.splitting,
    "clients": overlap.clients,
    "precompiled": loading.precompiled,
    "cached": loading.cached,
    "together": footprint.together,
    "board": footprint.board,
    "client": footprint.client,
    "lengths": footprint.lengths,
    "large": large.large,
    "idle": figures.idle,
}

parser = argparse.ArgumentParser(prog="soak", description=__doc__)
parser.add_argument("checks", nargs="+", choices=CHECKS)
parser.add_argument("--runs", type=int, default=1_000_000, help="for endurance")
parser.add_argument("--clients", type=int, default=64, help="for endurance")
parser.add_argument("--seconds", type=float, default=10, help="for each timed measurement")
parser.add_argument("--models", type=Path, default=BUILD / "soak/models", help="exported networks")
parser.add_argument("--cache", type=Path, default=BUILD / "soak/cache", help="kept between runs")
options = parser.parse_args()
setting = Setting(options)
for name in options.checks:
    try:
        CHECKS[name](setting)
    except NoCgroup as reason:
        print(f"skipped: the rest of {name}: {reason}", flush=True)
sys.exit("\n".join(f"missed: {text}" for text in setting.misses) or 0)
