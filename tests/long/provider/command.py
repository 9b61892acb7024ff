"""Checks the provider for ONNX Runtime from an installation, as a user would meet it."""

import argparse
import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
from tools.support.daemon import BUILD, ROOT

from long.provider import inputs
from long.provider.installation import HERE, Installation

CHECKS = [*inputs.PROGRAMS, "c", "overhead"]
# Of a tensor's largest value: the bounds of `make accuracy`, and of `make bench` for a wave.
BOUND, WAVE_BOUND = 1e-4, 1e-2
MOST_SHARE, MOST_MILLISECONDS = 0.05, 0.1


def distance(ours, theirs):
    """Texts, counts and shapes must be equal, and there must be something to compare."""
    if ours.shape != theirs.shape or not theirs.size:
        return np.inf
    if theirs.dtype.kind != "f":
        return 0 if np.array_equal(ours, theirs) else np.inf
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def verdict(name, error, runs, log):
    is_right = bool(error <= (WAVE_BOUND if name == "piper" else BOUND) and runs > 0)
    print(
        f"  {name:16}error {error:<9.1e}{runs:5} runs on the daemon  {'ok' * is_right or 'FAILED'}"
    )
    for line in dict.fromkeys(re.findall(r"OpfuseExecutionProvider\] ([^\x1b\n]*)", log)):
        print(f"    {line}")
    return is_right


def check_program(site, name, folder, data):
    script, prepare = inputs.PROGRAMS[name]
    prepare(folder, data)
    program = shutil.copy(HERE / "programs" / script, data)
    site.run(site.python, program, data, data / "theirs.npz")
    before = site.runs()
    log = site.run(site.python, "-m", "opfuse", program, data, data / "ours.npz").stderr
    ours, theirs = np.load(data / "ours.npz"), np.load(data / "theirs.npz")
    error = np.max([distance(ours[key], theirs[key]) for key in theirs])
    return verdict(name, error, site.runs() - before, log)


def check_c(site, wheel, folder, data):
    """The wheel holds the C library too, though not under the name that a program asks for."""
    (library,) = wheel.glob("onnxruntime/capi/libonnxruntime.so.1.*")
    (data / "libonnxruntime.so.1").symlink_to(library)
    source, program = ROOT / "client/examples/onnxruntime/run.c", data / "program"
    flags = f"-I{BUILD}/onnxruntime/include", library, f"-Wl,-rpath,{data}"
    site.run("cc", source, *flags, "-o", program)
    model, before = inputs.classifier("resnet18", folder), site.runs()
    ours = site.run(program, model, site.prefix / "lib/libopfuse_onnxruntime.so")
    scores = (np.array(done.stdout.split(), float) for done in (ours, site.run(program, model)))
    return verdict("C", distance(*scores), site.runs() - before, ours.stderr)


def check_overhead(site, seconds, folder, data):
    arguments = []
    for path, feed in inputs.timed(folder, data).items():
        np.savez(data / path.stem, **feed)
        arguments += [path, data / f"{path.stem}.npz"]
    report = site.run(site.python, shutil.copy(HERE / "overhead.py", data), seconds, *arguments)
    is_cheap = []
    for name, (session, added) in json.loads(report.stdout).items():
        is_cheap.append(added <= max(MOST_SHARE * session, MOST_MILLISECONDS))
        print(
            f"  {name:16}{session:8.3f} ms through Session.run, and {added:+7.3f} ms or "
            f"{added / session:+6.1%} through the provider  {'ok' * is_cheap[-1] or 'FAILED'}"
        )
    return all(is_cheap)


def parse():
    parser = argparse.ArgumentParser(prog="make test-provider", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)}; all by default")
    parser.add_argument("--releases", nargs="+", default=["1.24", "newest"], help="of ONNX Runtime")
    parser.add_argument("--seconds", type=float, default=10, help="to time each model")
    parser.add_argument("--models", type=Path, default=BUILD / "bench/models")
    parser.add_argument("--folder", type=Path, default=BUILD / "provider", help="for downloads")
    given = parser.parse_args()
    for name in set(given.checks) - set(CHECKS):
        parser.error(f"there is no check {name}")
    return given


def main():
    given, passed = parse(), []
    folder = given.models.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with Installation(given.folder.resolve()) as site:
        for release in given.releases:
            wheel, version = site.use_release(release)
            print(f"ONNX Runtime {version}")
            for name in given.checks or CHECKS:
                data = Path(tempfile.mkdtemp(dir=site.prefix))
                if name == "overhead":
                    passed.append(check_overhead(site, given.seconds, folder, data))
                elif name == "c":
                    passed.append(check_c(site, wheel, folder, data))
                else:
                    passed.append(check_program(site, name, folder, data))
    return 0 if all(passed) else 1
