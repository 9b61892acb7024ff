"""The drivers that run kernels here, and how the probe is started on each."""

import contextlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tools.support.daemon import BUILD

from long.edge import packages
from long.edge.packages import Word


def by_vendor_file(root: Path, scratch: Path, folders: Sequence[Path]) -> list[Word]:
    return ["env", f"OCL_ICD_VENDORS={root}/etc/OpenCL/vendors"]


def pocl_with_images(root: Path, scratch: Path, folders: Sequence[Path]) -> list[Word]:
    """In OpenCL C 1.2, PoCL 7 declares no function on images. Only a GPU's plan calls any."""
    return [*by_vendor_file(root, scratch, folders), "POCL_EXTRA_BUILD_FLAGS=-D__opencl_c_images"]


def in_mesa_root(root: Path, scratch: Path, folders: Sequence[Path]) -> list[Word]:
    """Mesa needs its own release's libraries. The probe brings those that it alone needs."""
    for library in re.findall(r"=> (/\S+)", packages.output_of("ldd", BUILD / "tests/probe")):
        if not any(root.glob(f"usr/lib/*/{Path(library).name}")):
            shutil.copy(library, scratch)
    settings = ["RUSTICL_ENABLE=llvmpipe", f"MESA_SHADER_CACHE_DIR={scratch}"]
    loader: list[Word] = [packages.LOADER, "--library-path", scratch]
    return [
        "env",
        "-u",
        "OCL_ICD_VENDORS",
        *settings,
        *packages.inside(root, BUILD, *folders),
        *loader,
    ]


@dataclass(frozen=True)
class Driver:
    name: str
    source: packages.Source
    platform: str  # as it calls itself
    wrapper: Callable[[Path, Path, Sequence[Path]], list[Word]]
    native: tuple[str, ...]  # the features that it must be seen to execute

    def version(self, folder: Path) -> str:
        return self.source.version(folder, self.source.packages[0])

    @contextlib.contextmanager
    def chosen(self, folder: Path, visible: Sequence[Path]) -> Iterator[None]:
        """Meanwhile, each new probe is on this driver, and sees those folders."""
        with tempfile.TemporaryDirectory(prefix="opfuse-") as scratch:
            words = self.wrapper(self.source.fetch(folder), Path(scratch), visible)
            with mock.patch.dict(os.environ, PROBE_WRAPPER=shlex.join(map(str, words))):
                os.environ.pop("OPFUSE_DEVICE", None)
                yield


DRIVERS = {
    driver.name: driver
    for driver in [
        Driver(
            "intel-cpu",
            packages.INTEL_CPU,
            "Intel(R) OpenCL",
            by_vendor_file,
            ("halves", "subgroups", "images", "dot products"),
        ),
        Driver(
            "pocl",
            packages.POCL,
            "Portable Computing Language",
            pocl_with_images,
            ("subgroups", "images"),
        ),
        Driver(
            "llvmpipe", packages.MESA, "rusticl", in_mesa_root, ("halves", "images", "dot products")
        ),
    ]
}
