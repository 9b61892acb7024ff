"""Resampling of images."""

from ._example import INF, NAN, bools, example, f16, i32, i64, ramp, u8

CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}
SQUARE = ramp(1, 1, 2, 2) + 1

# fmt: off
EXAMPLES = [
    # Weights of 1/8, 3/8, 3/8 and 1/8, of which an edge repeats one or leaves it out.
    example("Resize", [[8, 16, 32, 64], None, [0.5]], [14, 46], mode="linear", antialias=1),
    example("Resize", [[7, 14, 28, 56], None, [0.5]], [13, 38], mode="linear", antialias=1,
            exclude_outside=1),
    # A cubic overshoots, which saturates.
    example("Resize", [u8([0, 0, 255, 255]), None, None, i64([7])],
            u8([0, 0, 0, 128, 255, 255, 255]), mode="cubic",
            coordinate_transformation_mode="align_corners"),
    example("Resize", [ramp(5), [0.75, -0.25], None, i64([5])], [3, 2, 1, 0, 9], mode="linear",
            extrapolation_value=9.0, **CROP),
    example("Resize", [i32([1, 2, 3]), [0.25, 0.75], None, i64([1])], i32([2]), **CROP),
    # An axis that a crop leaves whole mixes nothing.
    example("Resize", [[[NAN] * 3, [1, 2, 3]], [0, 0.5, 1, 1], None, i64([2, 2])],
            [[NAN] * 2, [2, 3]], mode="cubic", **CROP),

    example("GridSample", [SQUARE, [[[[0, 0], [1, -1], [INF, 0], [-1e30, 1e30]]]]],
            [[[[2.5, 0.5, 0, 0]]]]),
    example("GridSample", [SQUARE, [[[[INF, 0], [-1e30, 1e30]]]]], [[[[3, 3]]]],
            padding_mode="border"),
    example("GridSample", [[[[1, 2, 4]]], [[[-2], [1.5], [6]]]], [[[2, 3, 2]]],
            padding_mode="reflection", align_corners=1),
    example("GridSample", [u8([[[10, 13]]]), f16([[[0]]])], u8([[[11]]])),
    example("GridSample", [i64([[[2**60 + 1, 5]]]), [[[-0.1]]]], i64([[[2**60 + 1]]]),
            mode="nearest"),
    example("AffineGrid", [[[[2, 0, 1], [0, 4, -1]]], i64([1, 3, 2, 2])],
            [[[[0, -3], [2, -3]], [[0, 1], [2, 1]]]]),
    example("AffineGrid", [[[[2, 0, 1], [0, 4, -1]]], i64([1, 3, 1, 2])], [[[[-1, -1], [3, -1]]]],
            align_corners=1),

    # Boxes that are whole, inverted, in no image, and far larger than the image.
    example("RoiAlign", [SQUARE, [[0, 0, 2, 2], [2, 2, 0, 0], [0, 0, 2, 2], [0, 0, 2**20, 2**20]],
                         i64([0, 0, 2**32, 0])], [[[[v]]] for v in (2.5, 0, 0, 27 / 2**40)]),
    example("RoiAlign", [-SQUARE, [[0.5, 0.5, 1.5, 1.5], [0.5, 0.5, 90.5, 1.5], [1, 1, 1, 1]],
                         i64([0, 0, 0])], [[[[v]]] for v in (-0.25, 0, 0)], mode="max"),

    # Three white pixels and a black one, above a border; then a crop of one pixel.
    example("PrepareFrame", [u8([[235, 16], [235, 235], [128, 128]])], [[[[95.5], [2]]] * 3],
            size=[1, 1], pads=[0, 0, 1, 0], fill=4, scale=[0.5] * 3),
    example("PrepareFrame", [u8([[[1, 2, 3], [4, 5, 6]]]), [[1, 0, 2, 1]]], u8([[[[6, 5, 4]]]]),
            format="bgr", size=[1, 1], to=2, channels_last=1),

    example("Col2Im", [[[[1, 2], [10, 20], [100, 200]]], i64([5]), i64([3])],
            [[[1, 10, 102, 20, 200]]], strides=[2]),
    example("Col2Im", [i32([[[1, 2, 3], [10, 20, 30]]]), i64([7]), i64([2])],
            i32([[[0, 2, 10, 3, 20, 0, 30]]]), strides=[2], dilations=[3], pads=[1, 0]),
    example("Col2Im", [bools([[[0, 1], [1, 0]]]), i64([1, 3]), i64([1, 2])],
            bools([[[[0, 1, 0]]]])),
]
