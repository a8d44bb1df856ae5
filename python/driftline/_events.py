"""Reading event files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import h5py
from numpy.typing import NDArray

Table = dict[str, NDArray[Any]]
FilePath = str | os.PathLike[str]

# Those that every Frame has.
TABLES = (
    "digits",
    "clusters",
    "tracks",
    "trd_tracklets",
    "trd_matches",
    "straw_hits",
    "straw_tracks",
    "particles",
    "collisions",
)
FORMAT, VERSION = "driftline-events", 1


@dataclass(frozen=True, kw_only=True)
class Frame:
    """Each table holds its columns as they are stored. One that is not there, or not asked for, is empty."""

    name: str
    detector: str
    bz: float
    continuous: bool
    n_time_bins: int
    digits: Table
    clusters: Table
    tracks: Table
    trd_tracklets: Table
    trd_matches: Table
    straw_hits: Table
    straw_tracks: Table
    particles: Table
    collisions: Table
    _others: dict[str, Table] = field(default_factory=dict, repr=False)

    def __getattr__(self, name: str) -> Table:
        """Any other table that was read, such as `cluster_positions`."""
        if name.startswith("_") or name not in self._others:
            raise AttributeError(f"the frame has no table {name!r}")
        return self._others[name]

    def clusters_of(self, track: int) -> NDArray[Any]:
        """The rows of `clusters` that a track is made of, from the inside out."""
        return _entries(self.tracks["cluster_index"], self.tracks["cluster_offsets"], track)

    def hits_of(self, track: int) -> NDArray[Any]:
        """The rows of `straw_hits` that a straw track is made of."""
        return _entries(self.straw_tracks["hit_index"], self.straw_tracks["hit_offsets"], track)


def _entries(index: NDArray[Any], offsets: NDArray[Any], track: int) -> NDArray[Any]:
    return index[offsets[:-1][track] : offsets[1:][track]]


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _open(path: FilePath) -> h5py.File:
    file = h5py.File(path, "r")
    if _text(file.attrs.get("format")) != FORMAT or file.attrs.get("version") != VERSION:
        file.close()
        raise ValueError(f"{path}: it is not a Driftline event file of version {VERSION}")
    return file


def _names(file: h5py.File) -> list[str]:
    """In the order of the numbers in them, which may have any length."""
    return sorted(
        file["frames"], key=lambda name: re.sub(r"[0-9]+", lambda number: number[0].zfill(32), name)
    )


def _is_table(member: object) -> bool:
    return isinstance(member, h5py.Group) and all(isinstance(each, h5py.Dataset) for each in member.values())


def _read(file: h5py.File, name: str, tables: Iterable[str] | None) -> Frame:
    group = file["frames"][name]
    stored = [table for table in group if table in TABLES or _is_table(group.get(table))]
    found: dict[str, Table] = {table: {} for table in TABLES}
    for table in stored if tables is None else tables:
        if table not in found and table not in stored:
            raise ValueError(
                f"there is no table named {table!r}; there are {', '.join(dict.fromkeys([*TABLES, *stored]))}"
            )
        found[table] = {key: column[()] for key, column in group.get(table, {}).items()}
    info = group.attrs
    detector = _text(file.attrs.get("detector", ""))
    return Frame(
        name=name,
        detector=detector,
        bz=float(info["bz"]),
        continuous=bool(info["continuous"]),
        n_time_bins=int(info["n_time_bins"]),
        _others={table: found.pop(table) for table in list(found) if table not in TABLES},
        **found,
    )


def frames(path: FilePath, tables: Iterable[str] | None = None) -> Iterator[Frame]:
    """Every frame of a file, one at a time, with all its tables or those that are named."""
    wanted = None if tables is None else tuple(tables)
    with _open(path) as file:
        for name in _names(file):
            yield _read(file, name, wanted)


def load(path: FilePath, frame: int | None = None, tables: Iterable[str] | None = None) -> Frame:
    """The frame with that number, or the first."""
    with _open(path) as file:
        name = next(iter(_names(file)), "") if frame is None else f"{frame:06}"
        if not name or name not in file["frames"]:
            raise KeyError(f"{path}: it has no frame {name}")
        return _read(file, name, tables)
