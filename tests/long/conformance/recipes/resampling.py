"""Resampling of images."""

import numpy as np

from .draw import Draw, recipe

Node = tuple[list, dict]


def filter_settings(d: Draw, is_float: bool) -> dict:
    mode = d.pick("nearest", "linear", *["cubic"] * (d.opset >= 11)) if is_float else "nearest"
    antialias = int(mode != "nearest" and d.opset >= 18 and d.int(0, 1))
    return {
        "mode": mode,
        "antialias": antialias,
        "cubic_coeff_a": d.pick(None, -0.5, -0.6),
        "exclude_outside": d.int(0, 1) if antialias or mode == "cubic" else None,
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    }


@recipe("Resize Upsample")
def resize(d: Draw) -> Node:
    x = d.tensor([*d.ints(1, 2, 2), *d.ints(4, 12, 2)])
    factors = [1, 1.5, 2, 2.3, 3, 4] + [0.3, 0.5, 0.6, 0.7] * (d.op == "Resize")
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    transforms += {11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"]}.get(d.opset, [])
    settings = filter_settings(d, x.dtype.kind == "f") | {
        "coordinate_transformation_mode": d.pick(*transforms),
        "scales": [1.0, 1.0, float(d.pick(*factors)), float(d.pick(*factors))],
    }
    roi = np.zeros(0, np.float32) if d.opset == 11 else None
    if d.opset < 11 or d.int(0, 1):
        return [x] if roi is None else [x, roi], settings
    settings |= {"scales": [] if d.opset < 13 else None, "sizes": [*x.shape[:2], *d.ints(1, 20, 2)]}
    if settings["mode"] == "nearest" and d.opset >= 19:
        # ONNX Runtime rounds half_pixel_symmetric's offset, which is 0 here, and that breaks ties.
        settings["coordinate_transformation_mode"] = d.pick(*transforms[:-1])
    if d.opset >= 18 and d.int(0, 1):
        # It also does not antialias an axis that is scaled too little to change its extent.
        settings |= {"axes": [3, 2], "sizes": d.ints(4, 20, 2), "antialias": 0}
        settings["exclude_outside"] = None
        settings["keep_aspect_ratio_policy"] = d.pick("stretch", "not_larger", "not_smaller")
    elif d.int(0, 1) and not set(settings["sizes"][2:]) & set(x.shape[2:]):
        # ONNX Runtime does not crop an axis that keeps its extent.
        starts, ends = d.rng.uniform(-0.2, 0.4, 2), d.rng.uniform(0.6, 1.2, 2)
        roi = np.float32([0, 0, *starts, 1, 1, *ends])
        settings["coordinate_transformation_mode"] = "tf_crop_and_resize"
        settings["extrapolation_value"] = d.maybe(1.0)
    return [x, roi], settings
