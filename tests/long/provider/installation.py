"""opfuse, its Python package and the programs, installed outside the checkout."""

import contextlib
import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

from tools.support.daemon import BUILD, ROOT, START_SECONDS

from long.bench.exporters import OFFLINE
from long.bench.workspace import output_of

HERE = Path(__file__).parent


def pip_install(python, *arguments):
    output_of(python, "-m", "pip", "install", "--quiet", "--no-compile", *arguments)


def programs_python(home):
    """It sees this interpreter's packages after its own, which saves a second PyTorch."""
    if not (home / "complete").exists():
        venv.create(home, with_pip=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
        (packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
        pip_install(home / "bin/python", "--requirement", HERE / "requirements.txt")
        (home / "complete").touch()
    return home / "bin/python"


class Installation(contextlib.ExitStack):
    """`kept` holds what is slow to make: the programs, ONNX Runtime, and the daemon's cache."""

    def __init__(self, kept):
        super().__init__()
        self.kept, self.python = kept, programs_python(kept / "venv")
        self.prefix = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="opfuse-")))
        places = f"BUILD={BUILD}", f"PREFIX={self.prefix}"
        output_of("make", "-C", ROOT, "install", *places, env=os.environ | {"MAKEFLAGS": ""})
        source = shutil.copytree(ROOT / "client/python", self.prefix / "source")
        pip_install(self.python, "--no-deps", "--target", self.prefix / "python", source)
        self.env = {
            **os.environ,
            **OFFLINE,
            "PATH": f"{self.prefix}/bin:/usr/bin:/bin",
            "OPFUSE_SOCKET": str(self.prefix / "opfuse.sock"),
            "YOLO_CONFIG_DIR": str(self.prefix),
        }
        self._start_daemon()

    def _start_daemon(self):
        socket = self.env["OPFUSE_SOCKET"]
        command = [self.prefix / "bin/opfused", "--socket", socket]
        daemon = subprocess.Popen([*command, "--cache-dir", self.kept / "cache"], cwd="/")
        self.enter_context(daemon)
        self.callback(daemon.terminate)
        deadline = time.monotonic() + START_SECONDS
        while not os.path.exists(socket) and time.monotonic() < deadline:
            time.sleep(0.01)

    def use_release(self, release):
        """Returns the folder of that release's wheel, and its full version."""
        folder = self.kept / f"onnxruntime-{release}"
        if not folder.exists():
            wanted = "onnxruntime" if release == "newest" else f"onnxruntime=={release}.*"
            pip_install(sys.executable, "--no-deps", "--target", folder, wanted)
        self.env["PYTHONPATH"] = f"{folder}:{self.prefix}/python"
        (record,) = folder.glob("onnxruntime-*.dist-info")
        return folder, record.stem.removeprefix("onnxruntime-")

    def run(self, *command):
        words = [str(word) for word in command]
        done = subprocess.run(words, env=self.env, cwd=self.prefix, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
        return done

    def runs(self):
        """How many the daemon has done."""
        return json.loads(self.run("opfuse", "status", "--json").stdout)["runs"]
