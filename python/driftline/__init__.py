"""Track reconstruction for drift detectors.

>>> result = driftline.reconstruct("hits.csv", detector="star-tpc", bz=5)
>>> result.tracks.to_pandas()
>>> result.show()

`reconstruct` is the one-line way, and `Engine` the reusable one. `load` and `frames` read event files.
"""

from ._columns import Columns
from ._engine import Engine, reconstruct
from ._errors import Error
from ._events import Frame, Table, frames, load
from ._export import save
from ._page import Page
from ._result import Result

__all__ = [
    "Columns",
    "Engine",
    "Error",
    "Frame",
    "Page",
    "Result",
    "Table",
    "frames",
    "load",
    "reconstruct",
    "save",
]
