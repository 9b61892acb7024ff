"""Unpacks other releases' packages into private folders. No package's script runs."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Union

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
ENTER = Path(__file__).resolve().with_name("enter.sh")
PATH, LOADER = "/usr/bin:/bin", "/lib64/ld-linux-x86-64.so.2"
Word = Union[str, Path]


class Failure(Exception):
    """What stops a whole run, in words for whoever started it."""


def output_of(*command: Word) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stderr.strip()}")
    return done.stdout


def mirror() -> str:
    """MIRROR, as for the other long runs, or else the one that this system's apt uses."""
    found = os.environ.get("MIRROR") or output_of(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"
    )
    if not found.strip():
        raise Failure("apt knows no mirror of Debian: run `apt-get update`, or set MIRROR")
    return found.split()[0]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Source:
    """Packages that are fetched once, into a folder of this name."""

    name: str
    packages: tuple[str, ...]

    def fetch(self, folder: Path) -> Path:
        """The list of versions is written last, so a fetch that was cut short starts again."""
        root = folder / self.name
        with locked(folder / f"{self.name}.lock"):
            if not (root / "versions").exists():
                print(f"fetching {', '.join(self.packages)} into {root}", file=sys.stderr)
                shutil.rmtree(root, ignore_errors=True)
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    versions = self._install(root, Path(scratch))
                (root / "versions.draft").write_text(versions)
                (root / "versions.draft").replace(root / "versions")
        return root

    def version(self, folder: Path, package: str) -> str:
        lines = (self.fetch(folder) / "versions").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.split()[0].split(":")[0] == package)

    def _install(self, root: Path, scratch: Path) -> str:
        """Returns a line for each package, with its name and its version."""
        raise NotImplementedError


@dataclass(frozen=True)
class Debian(Source):
    suites: tuple[str, ...]  # the last is preferred
    architecture: str = "amd64"

    def _download(self, scratch: Path) -> list[Path]:
        for part in "lists/partial", "archives/partial":
            (scratch / part).mkdir(parents=True)
        (scratch / "status").touch()
        lines = (f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n" for suite in self.suites)
        (scratch / "sources.list").write_text("".join(lines))
        # Read last, so that it undoes this system's hooks, which would clean or update its folders.
        (scratch / "apt.conf").write_text(
            f"""#clear APT::Update::Pre-Invoke;
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Architectures;
            APT {{ Architecture "{self.architecture}"; Architectures "{self.architecture}"; }};
            APT {{ Install-Recommends "false"; Update::Error-Mode "any"; }};
            Dir::Etc {{ SourceList "{scratch}/sources.list"; SourceParts "-"; }};
            Dir::Etc {{ Preferences "-"; PreferencesParts "-"; }};
            Dir::State "{scratch}" {{ Lists "{scratch}/lists"; status "{scratch}/status"; }};
            Dir::Cache "{scratch}";
            """
        )
        apt: list[Word] = ["apt-get", "-qq", "-c", scratch / "apt.conf"]
        output_of(*apt, "update")
        output_of(*apt, "--download-only", "-t", self.suites[-1], "install", *self.packages)
        return sorted((scratch / "archives").glob("*.deb"))

    def _install(self, root: Path, scratch: Path) -> str:
        for name in "bin", "lib", "lib64", "sbin":
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"'
        versions = ""
        for file in self._download(scratch):
            output_of("bash", "-o", "pipefail", "-c", unpack, file, root)
            versions += output_of("dpkg-deb", "--show", file)
        return versions


@dataclass(frozen=True)
class CondaForge(Source):
    def _install(self, root: Path, scratch: Path) -> str:
        program = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not program:
            raise Failure(f"{self.packages[0]} is on conda-forge: install micromamba to fetch it")
        # They note each environment in the home folder.
        private = [f"{name}={scratch}" for name in ("HOME", "MAMBA_ROOT_PREFIX", "CONDA_PKGS_DIRS")]
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        output_of("env", *private, program, "create", *options, "--prefix", root, *self.packages)
        records = (file.stem.rsplit("-", 2) for file in sorted(root.glob("conda-meta/*.json")))
        return "".join(f"{name}\t{version}\n" for name, version, _ in records)


def inside(root: Path, *folders: Path) -> list[Word]:
    """What comes before a command that is to run in `root`. It sees those folders, and the
    temporary one."""
    return ["sh", ENTER, root, tempfile.gettempdir(), *folders, "--"]


TRIXIE = ("trixie", "trixie-backports")
MESA_PACKAGES = ("mesa-opencl-icd", "mesa-drm-shim", "python3")
MESA = Debian("mesa", (*MESA_PACKAGES, "qemu-user"), TRIXIE)
# Debian builds Panfrost only for Arm.
MESA_ARM = Debian("mesa-arm64", MESA_PACKAGES, TRIXIE, "arm64")
# Intel's current compiler has dropped gen9, and Debian 12's does not know adl-n.
OLD_OCLOC = Debian("ocloc-bookworm", ("intel-opencl-icd",), ("bookworm",))
NEW_OCLOC = Debian("ocloc-sid", ("intel-ocloc", "libigc2", "libigdfcl2"), ("sid",))
INTEL_CPU = CondaForge("intel-cpu", ("intel-opencl-rt",))
POCL = CondaForge("pocl", ("pocl-cpu",))
