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


def set_batch_norms(module, images):
    """From the images, with biases of 1, or a seeded model's signal would die out."""
    import torch

    module.eval()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
            torch.nn.init.ones_(layer.bias)
            layer.train()
    with torch.no_grad():
        module(images)
    module.eval()


def seeded_yolo():
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    return YOLO("yolov8n.yaml")


def pictures():
    """The caller leaves them in the scratch folder, with values from 0 to 1."""
    import numpy
    import torch

    return torch.from_numpy(numpy.load("pictures.npy"))


def export(model, path, **options):
    Path(model.export(format="onnx", simplify=False, opset=17, **options)).rename(path)


def yolov8n(path):
    import torch

    yolo = seeded_yolo()
    set_batch_norms(yolo.model, torch.rand(4, 3, 320, 320))
    export(yolo, path, dynamic=True)


def yolov8n_fixed(path):
    yolo = seeded_yolo()
    set_batch_norms(yolo.model, pictures())
    export(yolo, path)


def yolov8n_nms(path):
    """Its scores are spread, and shifted until 1 anchor in 50 passes `conf`."""
    import torch

    yolo, images = seeded_yolo(), pictures()
    set_batch_norms(yolo.model, images)
    last_layers = [branch[-1] for branch in yolo.model.model[-1].cv3]
    with torch.no_grad():
        for layer in last_layers:
            layer.weight *= 2
            layer.bias.zero_()
        best = yolo.model(images)[0][:, 4:].amax(1).logit()
        for layer in last_layers:
            layer.bias += torch.tensor(0.25).logit() - best.quantile(0.98)
    export(yolo, path, nms=True, conf=0.25)


def rtdetr(path):
    """The layers that start as zeros get values, so that boxes move and samples differ."""
    import torch
    from ultralytics import RTDETR

    torch.manual_seed(0)
    detector = RTDETR("rtdetr-l.yaml")
    for layer in detector.model.modules():
        if isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            torch.nn.init.normal_(layer.weight, std=0.02)
    set_batch_norms(detector.model, pictures()[:2])
    export(detector, path)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
