"""Compiles kernels in several threads, and keeps what comes of each."""

import collections
import contextlib
import dataclasses
import functools
import gzip
import hashlib
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Union

from long.edge.compilers import Compiler, Refused
from long.edge.kernels import Kernel
from long.edge.listings.figures import Figures, Listing, Unreadable, figures_of

PROGRESS_SECONDS = 30
Job = tuple[Compiler, Kernel]
Result = Union[Figures, str]  # or what went wrong


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]


@functools.cache
def readers_digest() -> str:
    return digest(*map(Path.read_text, sorted(Path(__file__).parent.glob("listings/*.py"))))


def write_whole(path: Path, data: bytes) -> None:
    """Other runs share the cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
    os.replace(draft.name, path)


class Results:
    """Listings are kept by compiler and source, and figures by the readers' own source too."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.compiled = folder, 0
        self.version = functools.cache(lambda compiler: compiler.version(folder))

    def _listing_path(self, job: Job) -> Path:
        compiler, kernel = job
        key = digest(self.version(compiler), kernel.options, kernel.source)
        return self.folder / "cache" / compiler.name / f"{key}.gz"

    def _figures_path(self, job: Job) -> Path:
        return self._listing_path(job).with_suffix(f".{readers_digest()}.json")

    def printed(self, job: Job) -> str:
        return gzip.decompress(self._listing_path(job).read_bytes()).decode()

    def listing(self, job: Job) -> Listing:
        return job[0].read(self.printed(job))

    def _figures(self, job: Job) -> Result:
        path = self._figures_path(job)
        if path.exists():
            return Figures(**json.loads(path.read_text()))
        try:
            figures = figures_of(self.listing(job))
        except Unreadable as error:
            return f"its listing, {self._listing_path(job)}, cannot be read: {error}"
        write_whole(path, json.dumps(dataclasses.asdict(figures)).encode())
        return figures

    def _work(self, queue: collections.deque[Job], refusals: dict[Job, str]) -> None:
        """Jobs come by compiler, so that a thread starts each only once."""
        try:
            for compiler, jobs in itertools.groupby(draining(queue), key=lambda job: job[0]):
                with compiler.session(compiler, self.folder) as session:
                    for job in jobs:
                        try:
                            text = session.listing(job[1]).encode()
                            write_whole(self._listing_path(job), gzip.compress(text, 3))
                        except Refused as refusal:
                            refusals[job] = f"it does not compile: {refusal}"
        finally:
            queue.clear()

    def obtain(self, jobs: Iterable[Job], threads: int) -> dict[Job, Result]:
        distinct = sorted(dict.fromkeys(jobs), key=lambda job: job[0].name)
        queue = collections.deque(job for job in distinct if not self._listing_path(job).exists())
        self.compiled = len(queue)
        refusals: dict[Job, str] = {}
        with ThreadPoolExecutor(threads) as pool:
            workers = [pool.submit(self._work, queue, refusals) for _ in range(threads)]
            try:
                while wait(workers, PROGRESS_SECONDS).not_done:
                    print(f"{len(queue)} of {self.compiled} kernels are left", file=sys.stderr)
            finally:
                queue.clear()
            for worker in workers:
                worker.result()
        return {job: refusals.get(job) or self._figures(job) for job in distinct}


def draining(queue: collections.deque[Job]) -> Iterator[Job]:
    with contextlib.suppress(IndexError):
        while True:
            yield queue.popleft()
