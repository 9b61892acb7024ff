"""Runs the exporters that pin other versions of our packages, in an environment of their own."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).parent
OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false"}


def environment(folder):
    """Its interpreter. It sees this one's packages after its own, which saves a second PyTorch."""
    home = folder / "exporters"
    if not (home / "complete").exists():
        venv.create(home, with_pip=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
        (packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
        call(home / "bin/python", "-m", "pip", "install", "-q", "-r", HERE / "exporters.txt")
        (home / "complete").touch()
    return home / "bin/python"


def call(*command, **options):
    if subprocess.run(command, stdout=sys.stderr, **options).returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed")


def run(function, folder, path):
    """Has one of the functions below write `path`. The environment is kept in `folder`."""
    env = {**os.environ, **OFFLINE, "YOLO_CONFIG_DIR": str(path.parent)}
    python = environment(folder)
    call(python, "-P", __file__, function.__name__, path, cwd=path.parent, env=env)


def smollm2(path):
    from optimum.exporters.onnx import main_export

    name, task = "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past"
    main_export(name, path.parent, task=task, do_validation=False)


def yolov8n(path):
    """Seeded. Batch norms are set from noise, or the signal would die out before the head."""
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo = YOLO("yolov8n.yaml")
    for layer in yolo.model.train().modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
            torch.nn.init.ones_(layer.bias)
    with torch.no_grad():
        yolo.model(torch.rand(4, 3, 320, 320))
    Path(yolo.export(format="onnx", dynamic=True, simplify=False, opset=17)).rename(path)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
