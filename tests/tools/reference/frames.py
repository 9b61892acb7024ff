"""A camera's frame as a model's input, as docs/frames.md defines it."""

import numpy as np

LUMA_SHARES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def random_frame(format, width, height, seed=0):
    """Noise of every level, so that many of its colours lie outside RGB."""
    shapes = {"yuyv": (height, width, 2), "rgb": (height, width, 3), "bgr": (height, width, 3)}
    shape = shapes.get(format, (height * 3 // 2, width))
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def _yuv(frame, format):
    if format == "yuyv":
        return frame[..., 0], *(frame[:, i::2, 1].repeat(2, 1) for i in (0, 1))
    height = len(frame) // 3 * 2
    if format == "nv12":
        chroma = frame[height:, ::2], frame[height:, 1::2]
    else:
        chroma = frame[height:].reshape(2, height // 2, -1)
    return frame[:height], *(plane.repeat(2, 0).repeat(2, 1) for plane in chroma)


def to_rgb(frame, format, matrix="bt601", range="limited"):
    frame = frame.astype(float)
    if format in ("rgb", "bgr"):
        return frame if format == "rgb" else frame[..., ::-1]
    y, u, v = _yuv(frame, format)
    u, v = u - 128, v - 128
    if range == "limited":
        y, u, v = np.maximum(y - 16, 0) * 255 / 219, u * 255 / 224, v * 255 / 224
    kr, kb = LUMA_SHARES[matrix]
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    green = (y - kr * red - kb * blue) / (1 - kr - kb)
    return np.stack([red, green, blue], -1).clip(0, 255)


def crop(picture, box, width, height):
    """The part of a picture within x0, y0, x1, y1, at this size."""
    for axis, count, start, end in (0, height, box[1], box[3]), (1, width, box[0], box[2]):
        last = picture.shape[axis] - 1
        at = start + (np.arange(count) + 0.5) * (end - start) / count - 0.5
        at = np.maximum(np.minimum(at, max(start, end) - 1), min(start, end)).clip(0, last)
        first = at.astype(int)
        share = (at - first).reshape((-1, 1, 1) if axis == 0 else (-1, 1))
        near, far = picture.take(first, axis), picture.take(np.minimum(first + 1, last), axis)
        picture = near * (1 - share) + far * share
    return picture


def stretch(picture, width, height):
    return crop(picture, (0, 0, picture.shape[1], picture.shape[0]), width, height)


def letterbox(picture, width, height, fill=0):
    zoom = min(width / picture.shape[1], height / picture.shape[0])
    rows, columns = (max(round(zoom * side), 1) for side in picture.shape[:2])
    top, left = (height - rows) // 2, (width - columns) // 2
    boxed = np.full((height, width, 3), float(fill))
    boxed[top : top + rows, left : left + columns] = stretch(picture, columns, rows)
    return boxed
