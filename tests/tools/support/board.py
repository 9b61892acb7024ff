"""A made-up machine: the parts of /sys, /dev, /etc and /usr that tell of GPUs."""

import os
from pathlib import Path

from tools.driver import LIBRARY

POCL = "libpocl.so.2"
MALI_G610 = "of:NgpuT(null)Crockchip,rk3588-maliCarm,mali-valhall-csf"


class Board:
    """As every process sees it that is started with `env`. At first it has only PoCL."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "board"
        self.vendors = self.root / "etc/OpenCL/vendors"
        self.env = {"OPFUSE_SYSROOT": str(self.root), "OCL_ICD_VENDORS": str(self.vendors)}
        (self.root / "dev").mkdir(parents=True)
        self.icd("pocl", POCL)

    def write(self, path: str, text: str = "") -> Path:
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def icd(self, name: str, library: str | Path) -> None:
        self.write(f"/etc/OpenCL/vendors/{name}.icd", f"{library}\n")

    def library(self, name: str) -> Path:
        """Installs the test driver under another driver's name, without an ICD file."""
        link = self.root / "usr/lib" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(LIBRARY)
        return link

    def on_bus(self, modalias: str, driver: str | None = None) -> None:
        bus = "pci" if modalias.startswith("pci:") else "platform"
        device = self.write(f"/sys/bus/{bus}/devices/gpu/modalias", modalias + "\n").parent
        if driver:
            (device / "driver").symlink_to(f"../../drivers/{driver}")

    def node(self, path: str, mode: int = 0o666) -> None:
        self.write(path).chmod(mode)

    def render_node(self, driver: str, mode: int | None = 0o666) -> None:
        """With no mode, only sysfs has it."""
        name = f"renderD{128 + len(list(self.root.glob('sys/class/drm/*')))}"
        device = self.write(f"/sys/class/drm/{name}/device/uevent").parent
        (device / "driver").symlink_to(f"../../../bus/platform/drivers/{driver}")
        if mode is not None:
            self.node(f"/dev/dri/{name}", mode)

    def accounts(self, *members: str) -> None:
        """Adds the service's user. The group of the nodes is called render, and has these."""
        self.write("/etc/passwd", "opfuse:x:54321:54321::/:/bin/false\n")
        self.write("/etc/group", f"render:x:{os.getegid()}:{','.join(members)}\n")
