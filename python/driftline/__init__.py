"""Driftline's event files as NumPy arrays.

>>> frame = driftline.load("tracks.h5")
>>> pt = 1 / abs(frame.tracks["q_over_pt"])
"""

from ._events import Frame, Table, frames, load

__all__ = ["Frame", "Table", "frames", "load"]
