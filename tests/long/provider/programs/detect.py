"""ultralytics' predict, on its own photographs, with a seeded YOLOv8n of open sizes."""

import sys
from pathlib import Path

import numpy as np
from ultralytics import ASSETS, YOLO

model, results = YOLO(Path(sys.argv[1], "yolov8n_dynamic.onnx"), task="detect"), {}
for name in "bus.jpg", "zidane.jpg":
    (found,) = model.predict(ASSETS / name, conf=1e-5, max_det=20, verbose=False)
    results[f"classes {name}"] = found.boxes.cls.int()
    results[f"boxes {name}"] = found.boxes.xyxy
    results[f"scores {name}"] = found.boxes.conf
np.savez(sys.argv[2], **results)
