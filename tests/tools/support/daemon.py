"""Starts opfused on a socket and a cache of its own."""

import os
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("OPFUSE_BUILD", ROOT / "build")).resolve()
START_SECONDS = STOP_SECONDS = 60


class Daemon:
    """A running daemon whose socket, cache, config and log lie in `folder`."""

    def __init__(self, folder, *arguments, config="", env=None, cache_dir=None):
        self.folder = Path(folder)
        self.socket = str(self.folder / "opfuse.sock")
        self.cache_dir = Path(cache_dir or self.folder / "cache")
        self.env = {**os.environ, **(env or {})}
        config_file = self.folder / "opfused.conf"
        config_file.write_text(config)
        self.command = [BUILD / "opfused", "--socket", self.socket, "--cache-dir", self.cache_dir]
        self.command += ["--config", config_file, *arguments]
        self.start()

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not self.is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"opfused did not start:\n{self.log()}")
            time.sleep(0.002)

    def is_listening(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.socket) == 0

    def stop(self):
        """Returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
