"""Ops whose outputs' shapes depend on values."""

from __future__ import annotations

import numpy as np

from ..recipe import fed, floats, single

REPEATS = fed([4, 1, 4, 7, 1, 4, 0])
# The first box overlaps the second much and the third a little. The last one's score is under the threshold.
BOXES = np.array([[0, 0, 4, 4], [0, 1, 4, 5], [2, 2, 6, 6], [7, 7, 9, 9], [7, 0, 9, 2]]) / 10
SCORES = [0.8, 0.9, 0.6, 0.7, 0.1]
CANDIDATES = fed(BOXES), fed(SCORES), 5

single("Where", fed([[True, False, True], [False, False, True]]))
single("Unique UniqueWithCounts", REPEATS)
single("UniqueV2 UniqueWithCountsV2", REPEATS, [0])
single("ListDiff", REPEATS, fed([1, 0, 9]))
single("DynamicPartition", floats(5, 2), fed([1, 0, 2, 1, 0]), num_partitions=3)
single("CTCGreedyDecoder", floats(6, 2, 3), fed([6, 4]), merge_repeated=True)

single("NonMaxSuppression", *CANDIDATES, iou_threshold=0.4)
single("NonMaxSuppressionV2", *CANDIDATES, fed(0.4))
single("NonMaxSuppressionV3", *CANDIDATES, fed(0.4), fed(0.2))
single("NonMaxSuppressionV4", *CANDIDATES, fed(0.4), fed(0.2), pad_to_max_output_size=True)
single("NonMaxSuppressionV5", *CANDIDATES, fed(0.9), fed(0.2), 0.5)
single(
    "NonMaxSuppressionWithOverlaps",
    fed([[1, 0.7, 0.1, 0], [0.7, 1, 0.2, 0], [0.1, 0.2, 1, 0], [0, 0, 0, 1]]),
    fed([0.8, 0.9, 0.6, 0.1]),
    4,
    fed(0.5),
    fed(0.2),
)
single("CombinedNonMaxSuppression", fed(BOXES[None, :, None]), floats(1, 5, 2, low=0, high=1), 3, 5, 0.4, 0.2)
