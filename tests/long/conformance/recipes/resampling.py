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


@recipe("GridSample")
def grid_sample(d: Draw) -> Node:
    axes = d.int(2, 3) if d.opset >= 20 else 2
    x = d.tensor([d.int(1, 2), d.pick(1, 3, 20), *d.ints(2, 6, axes)])
    grid = d.rng.normal(0, 1.5, [len(x), *d.ints(1, 6, axes), axes])
    modes = ["linear", "cubic"][: 4 - axes] if d.opset >= 20 else ["bilinear", "bicubic"]
    is_float = x.dtype.kind == "f"
    return [x, grid.astype(x.dtype if is_float else np.float32)], {
        "mode": d.pick(None, "nearest", *modes) if is_float else "nearest",
        "padding_mode": d.pick(None, "zeros", "border", "reflection"),
        "align_corners": d.maybe(d.int(0, 1)),
    }


@recipe("AffineGrid")
def affine_grid(d: Draw) -> Node:
    axes, batch = d.int(2, 3), d.int(1, 3)
    size = [batch, d.int(1, 3), *d.ints(2, 9, axes)]
    return [d.tensor([batch, axes, axes + 1])], {"size": size, "align_corners": d.int(0, 1)}


@recipe("RoiAlign")
def roi_align(d: Draw) -> Node:
    x, count = d.tensor([d.int(1, 3), d.pick(1, 3, 20), *d.ints(1, 12, 2)]), d.int(1, 6)
    starts = d.rng.uniform(-8, 12, [count, 2])
    rois = np.hstack([starts, starts + d.rng.uniform(0.1, d.pick(3, 12, 60), [count, 2])])
    return [x, rois.astype(x.dtype), d.rng.integers(0, len(x), count)], {
        "mode": d.pick(None, "avg", "max"),
        "output_height": d.maybe(d.int(1, 5)),
        "output_width": d.maybe(d.int(1, 5)),
        "sampling_ratio": d.maybe(d.int(0, 3)),
        "spatial_scale": d.pick(None, 0.5, 0.3),
        "coordinate_transformation_mode": d.pick(None, "half_pixel", "output_half_pixel"),
    }


@recipe("Col2Im")
def col2im(d: Draw) -> Node:
    axes = d.int(2, 3)
    block, strides, dilations = (np.array(d.ints(1, most, axes)) for most in (4, 6, 4))
    pads = np.reshape(d.ints(0, 2, 2 * axes), [2, axes])
    spans = (block - 1) * dilations + 1
    image = np.maximum(spans - pads.sum(0), 1) + d.ints(0, 7, axes)
    count = np.prod((image + pads.sum(0) - spans) // strides + 1)
    return [d.tensor([d.int(1, 2), d.int(1, 2) * block.prod(), count]), image, block], {
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "pads": pads.ravel().tolist(),
    }
