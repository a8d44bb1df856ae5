"""From whatever a user hands over to the events that the engine takes, one by one."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Array, Library, library_of
from ._containers import any_column, container_of
from ._errors import Error
from ._events import Frame
from ._lists import Grouped, as_numbers, group, refuse_repeats
from ._names import Selection
from ._table_files import Spool, kind_of, write_spool

DLZ_MAGIC = b"DRIFTLZ\n"
MEASURED = ("digits", "clusters", "points", "straw_hits", "trd_tracklets")
STORED_BY_OFFSETS = {"sector_offsets": "digits", "row_offsets": "clusters"}


@dataclass
class Given:
    """One event: tables, bytes, or a frame of a file that the engine reads. `total` is how many there are."""

    number: int = 0
    total: int | None = 1
    tables: dict[str, dict[str, Array]] = field(default_factory=dict)
    raw: dict[str, Array] = field(default_factory=dict)
    in_file: tuple[Any, str] | None = None
    said: dict[str, Any] = field(default_factory=dict)  # Such of bz, readout and n_time_bins as it has.
    lines: Array | None = None
    source: tuple[str, int] | None = None
    place: str = ""  # What an error starts with.

    @property
    def library(self) -> Library:
        arrays = (values for table in self.tables.values() for values in table.values())
        return library_of(next(arrays, None))


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_collection(data: Any) -> bool:
    """Whether it is several inputs, such as a list of paths."""
    return isinstance(data, list | tuple | Iterator)


def frame_number(name: str, place: int) -> int:
    return int(name) if name.isascii() and name.isdigit() and int(name) < 2**64 else place


def stored_table(table: Mapping[str, Any]) -> dict[str, Array]:
    return {name: as_numbers(any_column(values).values, name) for name, values in table.items()}


@dataclass
class Reader:
    """`open_file` gives the engine's own reader for a path."""

    selection: Selection
    tree: str
    open_file: Any

    def events(self, data: Any) -> Iterator[Given]:
        if is_path(data):
            return self._of_path(Path(data))
        if isinstance(data, bytes | bytearray | memoryview):
            name = "compressed" if bytes(data[: len(DLZ_MAGIC)]) == DLZ_MAGIC else "pages"
            return iter([Given(raw={name: np.frombuffer(data, np.uint8)})])
        if isinstance(data, Frame):
            return iter([self._of_frame(data)])
        if is_collection(data):
            return self._of_several(data)
        if isinstance(data, Mapping):
            if data and all(isinstance(table, Mapping) for table in data.values()):
                return iter([Given(tables={name: stored_table(table) for name, table in data.items()})])
            for offsets, name in STORED_BY_OFFSETS.items():
                if offsets in data:
                    return iter([Given(tables={name: stored_table(data)})])
        return self._of_table(data)

    def _of_table(self, data: Any) -> Iterator[Given]:
        container = container_of(data)
        if container is None:
            raise TypeError(
                "the data must be a dict of arrays, a pandas or Arrow table, an awkward array, a path "
                f"or a list of those, not {type(data).__name__}"
            )
        choice = self.selection.choose(list(container))
        grouped = group(container, choice)
        if len(grouped.numbers) == 0:
            grouped = replace(
                grouped, numbers=np.zeros(1, np.uint64), starts=np.zeros(2, int), fields=np.full(1, np.nan)
            )
        if grouped.by_entry:
            refuse_repeats(grouped.numbers)
        return self._of_groups([grouped], choice.kind, len(grouped.numbers), "")

    def _of_groups(self, groups: Iterable[Grouped], kind: str, total: int, path: str) -> Iterator[Given]:
        for grouped in groups:
            for number, bz, columns, lines in grouped.each_event():
                place = ", ".join(filter(None, [path, f"event {number}" if total > 1 else ""]))
                yield Given(number, total, {kind: columns}, said={"bz": bz}, lines=lines, place=place)

    def _of_frame(self, frame: Frame) -> Given:
        """A frame that has digits starts from them, as one in a file does."""
        tables = {name: stored_table(getattr(frame, name)) for name in MEASURED if getattr(frame, name, {})}
        if "digits" in tables and (self.selection.start != "clusters" or "clusters" not in tables):
            tables.pop("clusters", None)
        said: dict[str, Any] = {"bz": frame.bz}
        if not tables.keys() & {"straw_hits", "points"}:
            said |= {
                "readout": "continuous" if frame.continuous else "triggered",
                "n_time_bins": frame.n_time_bins,
            }
        return Given(frame_number(frame.name, 0), tables=tables, said=said)

    def _of_path(self, path: Path) -> Iterator[Given]:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        if kind_of(path) is None:
            if self.tree:
                raise Error(f"{path}: `tree` applies only to a ROOT file")
            file = self.open_file(path)
            names = file.frames
            for place, name in enumerate(names):
                yield Given(frame_number(name, place), len(names), in_file=(file, name))
            return
        with tempfile.TemporaryDirectory(prefix="driftline-") as folder:
            try:
                write_spool(path, Path(folder), self.selection, self.tree)
            except Error as error:
                raise Error(f"{path}: {error}") from error.__cause__
            spool = Spool(Path(folder))
            yield from self._of_groups(spool, spool.kind, len(spool), str(path))

    def _of_several(self, inputs: Iterable[Any]) -> Iterator[Given]:
        """The events are numbered through."""
        number = 0
        for i, data in enumerate(inputs):
            name = os.fspath(data) if is_path(data) else f"input {i}"
            for given in self.events(data):
                source = (name, given.number) if is_path(data) else None
                place = given.place if is_path(data) else ", ".join(filter(None, [name, given.place]))
                yield replace(given, number=number, total=None, source=source, place=place)
                number += 1
