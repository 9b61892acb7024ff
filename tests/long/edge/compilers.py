"""The compilers, and how each is made to print a kernel's listing."""

import contextlib
import json
import select
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from long.edge import packages
from long.edge.kernels import Kernel
from long.edge.listings import adreno, intel, mali
from long.edge.listings.figures import Listing
from long.edge.packages import Failure, Word

BUILDER = Path(__file__).resolve().with_name("builder.py")
KERNEL_SECONDS = 600


class Refused(Exception):
    """The compiler refused a kernel, crashed or hung."""


class Session(contextlib.ExitStack):
    """A compiler at work, for one thread."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="opfuse-")))

    def inside(self, source: packages.Source) -> list[Word]:
        return packages.inside(source.fetch(self.folder))

    def listing(self, kernel: Kernel) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Compiler:
    name: str
    target: str  # the preset that is planned for
    source: packages.Source
    package: str  # whose version is the compiler's
    device: str  # as the compiler knows it
    session: Callable[["Compiler", Path], Session]
    read: Callable[[str], Listing]

    def version(self, folder: Path) -> str:
        return self.source.version(folder, self.package)


class Mesa(Session):
    """rusticl, on a shim that stands for the kernel's driver. It takes seconds to start."""

    def __init__(self, compiler: Compiler, folder: Path) -> None:
        super().__init__(folder)
        self.compiler = compiler
        self.process: Optional[subprocess.Popen[str]] = None
        self.printed, self.shaders = self.scratch / "printed", self.scratch / "shaders"
        shutil.copy(BUILDER, self.scratch)
        self.callback(self._stop)

    def launch(self) -> tuple[dict[str, str], list[Word]]:
        """The environment, and what comes before Python's command."""
        raise NotImplementedError

    def _start(self) -> None:
        # Most of a start goes into libclc, which Mesa's cache keeps. But it prints nothing for a
        # kernel that it finds there, so from then on a file stands in the cache's way.
        kept = self.folder / "cache" / self.compiler.name / "libclc"
        self.shaders.unlink(missing_ok=True)
        with packages.locked(kept.with_suffix(".lock")):
            kept.mkdir(exist_ok=True)
            shutil.copytree(kept, self.shaders)
        settings, before = self.launch()
        settings |= {"MESA_SHADER_CACHE_DIR": str(self.shaders), "PATH": packages.PATH}
        command = [*self.inside(self.compiler.source), *before]
        with open(self.printed, "w") as printed:
            self.process = subprocess.Popen(
                [*command, "/usr/bin/python3", "-I", self.scratch / BUILDER.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
                env=settings,
                text=True,
            )
        try:
            self._reply()
        except Refused as refusal:
            raise Failure(f"{self.compiler.name} does not start: {refusal}") from None
        with packages.locked(kept.with_suffix(".lock")):
            shutil.rmtree(kept)
            shutil.move(self.shaders, kept)
        self.shaders.touch()

    def _stop(self) -> None:
        if self.process:
            with self.process:
                self.process.kill()
            self.process = None

    def _reply(self) -> Any:
        assert self.process and self.process.stdout
        is_ready = select.select([self.process.stdout], [], [], KERNEL_SECONDS)[0]
        if line := is_ready and self.process.stdout.readline():
            return json.loads(line)
        self._stop()
        last = self.printed.read_text(errors="replace")[-1000:]
        raise Refused(f"it {'crashed' if is_ready else 'hung'}:\n{last}")

    def listing(self, kernel: Kernel) -> str:
        if not self.process:
            self._start()
        assert self.process and self.process.stdin
        self.printed.write_text("")
        request = {"source": kernel.source, "options": kernel.options, "listing": str(self.printed)}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if error := self._reply().get("error"):
            raise Refused(error)
        text = self.printed.read_text(errors="replace")
        if kernel.name not in text:
            raise Refused(f"it printed no listing of this kernel:\n{text[-1000:]}")
        return text


class Panfrost(Mesa):
    def launch(self) -> tuple[dict[str, str], list[Word]]:
        qemu = self.scratch / "qemu-aarch64"
        if not qemu.exists():
            shutil.copy(packages.MESA.fetch(self.folder) / "usr/bin" / qemu.name, qemu)
        settings = {"RUSTICL_ENABLE": "panfrost", "PAN_GPU_ID": self.compiler.device}
        # The default CPU has pointer authentication, which is slow to emulate.
        before: list[Word] = [qemu, "-cpu", "cortex-a72"]
        before += ["-E", "LD_PRELOAD=libpanfrost_noop_drm_shim.so"]
        return settings | {"BIFROST_MESA_DEBUG": "shaderdb,shaders"}, before


class Freedreno(Mesa):
    def launch(self) -> tuple[dict[str, str], list[Word]]:
        settings = {"RUSTICL_ENABLE": "freedreno", "FD_GPU_ID": self.compiler.device}
        # Without serialc, a listing comes from another thread, after the build has returned.
        settings |= {"IR3_SHADER_DEBUG": "cs", "FD_MESA_DEBUG": "serialc"}
        return settings, [packages.LOADER, "--preload", "libfreedreno_noop_drm_shim.so"]


class Ocloc(Session):
    """Intel's offline compiler. Kernels go one by one, since one that requires a subgroup size
    imposes it on those after it in a program."""

    def __init__(self, compiler: Compiler, folder: Path) -> None:
        super().__init__(folder)
        self.compiler = compiler
        # Later releases put their version in its name.
        self.program = min(compiler.source.fetch(folder).glob("usr/bin/ocloc*")).name

    def listing(self, kernel: Kernel) -> str:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            self._compile(kernel, Path(name))
            chosen = self._chosen(Path(name))
            return f"// {chosen.name}\n{chosen.read_text(errors='replace')}"

    def _compile(self, kernel: Kernel, folder: Path) -> None:
        (folder / "kernel.cl").write_text(kernel.source)
        command = [*self.inside(self.compiler.source), f"/usr/bin/{self.program}", "compile"]
        command += ["-file", folder / "kernel.cl", "-out_dir", folder]
        command += ["-device", self.compiler.device, "-options", kernel.options]
        settings = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": str(folder / "dump")}
        try:
            done = subprocess.run(
                command,
                env=settings | {"PATH": packages.PATH},
                capture_output=True,
                text=True,
                errors="replace",
                timeout=KERNEL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Refused("it hung") from None
        if done.returncode:
            raise Refused(f"it ended with {done.returncode}:\n{done.stdout}{done.stderr}")

    @staticmethod
    def _chosen(folder: Path) -> Path:
        """It may try several widths, and each twice. One's machine code is in the binary."""
        binary = b"".join(file.read_bytes() for file in folder.glob("*.bin"))
        for code in sorted(folder.glob("dump/*_simd*.dat")):
            if code.read_bytes() in binary:
                return code.with_suffix(".asm")
        raise Refused("none of its listings is of the code in its binary")


ARM, X86 = (packages.MESA_ARM, "mesa-opencl-icd"), (packages.MESA, "mesa-opencl-icd")
OLD, NEW = (packages.OLD_OCLOC, "libigc1"), (packages.NEW_OCLOC, "libigc2")
COMPILERS = {
    compiler.name: compiler
    for compiler in [
        Compiler("mali-g52", "mali-g52-mesa", *ARM, "7212", Panfrost, mali.read_bifrost),
        Compiler("mali-g610", "mali-g610-mesa", *ARM, "a867", Panfrost, mali.read_valhall),
        Compiler("adreno-630", "adreno-630-mesa", *X86, "630", Freedreno, adreno.read),
        Compiler("adreno-740", "adreno-740-mesa", *X86, "740", Freedreno, adreno.read),
        Compiler("intel-gen9", "intel-gen9", *OLD, "skl", Ocloc, intel.read),
        Compiler("intel-tgllp", "intel-xe", *OLD, "tgllp", Ocloc, intel.read),
        Compiler("intel-adl-n", "intel-xe", *NEW, "adl-n", Ocloc, intel.read),
    ]
}
