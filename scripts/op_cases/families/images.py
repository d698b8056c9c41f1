"""Colours, resizing and warping."""

from __future__ import annotations

from typing import Any

from ..recipe import fed, floats, single

IMAGE = floats(2, 4, 5, 3, low=0, high=1)
SIZE = [7, 3]
RESIZED = floats(2, *SIZE, 3)
TRANSFORM = fed([[0.9, 0.2, -0.4, -0.1, 1.1, 0.3, 0.02, 0.01]])
ALIGNMENTS: dict[str, Any] = {"": {}, "half_pixel": {"half_pixel_centers": True}, "corners": {"align_corners": True}}

single("HSVToRGB RGBToHSV", IMAGE)
single("AdjustContrastv2 AdjustSaturation", IMAGE, fed(1.4))
single("AdjustHue", IMAGE, fed(0.3))

single("ResizeArea", IMAGE, SIZE)
for variant, options in ALIGNMENTS.items():
    single("ResizeBicubic ResizeBilinear ResizeNearestNeighbor", IMAGE, SIZE, variant=variant, **options)
    single("ResizeBicubicGrad ResizeBilinearGrad", RESIZED, IMAGE, variant=variant, **options)
    single("ResizeNearestNeighborGrad", RESIZED, [4, 5], variant=variant, **options)
single("ScaleAndTranslate", IMAGE, SIZE, [1.6, 0.7], [0.3, -0.2], kernel_type="lanczos3")
single("ScaleAndTranslateGrad", RESIZED, IMAGE, [1.6, 0.7], [0.3, -0.2], kernel_type="triangle")

# The second box reaches outside its image.
BOXES = fed([[0.1, 0.2, 0.8, 0.9], [-0.3, 0.4, 0.7, 1.2]])
single("CropAndResize", IMAGE, BOXES, fed([1, 0]), [3, 4], extrapolation_value=-1)
single("ImageProjectiveTransformV2", IMAGE, TRANSFORM, [5, 4], interpolation="BILINEAR", fill_mode="REFLECT")
single("ImageProjectiveTransformV3", IMAGE, TRANSFORM, [5, 4], fed(-1.0), interpolation="BILINEAR")
