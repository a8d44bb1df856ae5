"""What `reco` calls, with a file of the arrays to draw."""

from pathlib import Path

import h5py
import matplotlib

from ._display import draw_event
from ._quality import draw_quality, draw_straw_quality
from ._straws import draw_straws


def draw(kind: str, arrays_path: str, output: str) -> None:
    matplotlib.rcParams["text.parse_math"] = False  # A file's name is not a formula.
    with h5py.File(arrays_path, "r") as file:
        arrays = {name: array[()] for name, array in file.items()}
        texts = dict(file.attrs)
    kinds = {"display": draw_event, "qa": draw_quality, "straws": draw_straws, "straw_qa": draw_straw_quality}
    kinds[kind](arrays, texts, Path(output))
