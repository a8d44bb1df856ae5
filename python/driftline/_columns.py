"""A table of a result."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ._arrays import Array, HostArray, to_numpy
from ._errors import need

OTHER_NAMES = {"pT": "pt", "momentum": "p"}


def has_rows(name: str) -> bool:
    """Other columns say where each row's list starts, or hold those lists."""
    return not name.endswith(("_offsets", "_index"))


class Columns:
    """Columns by name, as in `tracks["pt"]` or `tracks.pt`. Its `len` is the number of rows.

    A column is an array of the input's library, and on the input's device. Those of a single event are the
    engine's own memory. One that is derived from others is worked out when it is first asked for.
    """

    __module__ = "driftline"

    def __init__(
        self, n_rows: int, makers: Mapping[str, Callable[[], Array]], lists: Mapping[str, tuple[str, str]]
    ) -> None:
        """`lists` names the columns of offsets and values for each field that has a list in every row."""
        self._n_rows, self._makers, self._lists = n_rows, makers, lists
        self._made: dict[str, Array] = {}

    def keys(self) -> list[str]:
        """The names of the columns that have a value, or a fixed number of them, in each row."""
        return [name for name in self._makers if has_rows(name)]

    def items(self) -> list[tuple[str, Array]]:
        return [(name, self[name]) for name in self]

    def __len__(self) -> int:
        return self._n_rows

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        return OTHER_NAMES.get(name, name) in self._makers

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(f"there is no column {name!r}; there are {', '.join(self)}")
        name = OTHER_NAMES.get(name, name)
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"there is no column {name!r}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"<{len(self)} rows of {', '.join(self)}>"

    def to_numpy(self) -> dict[str, HostArray]:
        """The columns of `keys`, on the host."""
        return {name: to_numpy(values) for name, values in self.items()}

    def to_pandas(self) -> Any:
        """A DataFrame of the columns that have one value in each row."""
        plain = {name: values for name, values in self.to_numpy().items() if values.ndim == 1}
        return need("pandas", "to_pandas").DataFrame(plain, copy=False)

    def to_awkward(self) -> Any:
        """An awkward array of records, with the covariance and each track's lists too."""
        awkward = need("awkward", "to_awkward")
        fields: dict[str, Any] = self.to_numpy()
        for name, (offsets, values) in self._host_lists().items():
            fields[name] = awkward.unflatten(values, np.diff(offsets))
        return awkward.Array(fields)

    def to_arrow(self) -> Any:
        """The same as an Arrow table."""
        arrow = need("pyarrow", "to_arrow")
        fields = {
            name: arrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
            if values.ndim > 1
            else values
            for name, values in self.to_numpy().items()
        }
        for name, (offsets, values) in self._host_lists().items():
            fields[name] = arrow.LargeListArray.from_arrays(offsets, values)
        return arrow.table(fields)

    def _host_lists(self) -> dict[str, tuple[HostArray, HostArray]]:
        return {
            name: (to_numpy(self[offsets]).astype(np.int64), to_numpy(self[values]))
            for name, (offsets, values) in self._lists.items()
        }
