"""Fourier transforms and audio features."""

from __future__ import annotations

from ..recipe import complexes, floats, node, positives, single

single("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", complexes(2, 2, 3, 4))
# The lengths crop the last two axes.
for suffix, lengths in {"": [6], "2D": [2, 6], "3D": [2, 2, 6]}.items():
    single(f"RFFT{suffix}", floats(2, 3, 7), lengths)
    single(f"IRFFT{suffix}", node(f"RFFT{suffix}", floats(2, 3, 7), lengths), lengths)

single("AudioSpectrogram", floats(40, 2, low=-1, high=1), window_size=12, stride=9)
single("Mfcc", positives(1, 2, 65), 8000, filterbank_channel_count=10, dct_coefficient_count=6)
