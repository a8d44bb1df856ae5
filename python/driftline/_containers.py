"""The tables of other libraries, all as a list of headings and a way to get each column."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ._arrays import Array, HostArray, library_of
from ._errors import Error


@dataclass
class Column:
    """If each entry is a list, `values` has them one after another, and `counts` their lengths."""

    values: Array
    counts: HostArray | None = None


# A column that is not used may hold anything, so none is looked at before it is needed.
Container = dict[str, Callable[[], Column]]


def is_of(data: Any, module: str, *classes: str) -> bool:
    """A library that has not been imported cannot have made it."""
    return module in sys.modules and isinstance(
        data, tuple(getattr(sys.modules[module], name) for name in classes)
    )


def arrow_column(array: Any) -> Column:
    arrow = sys.modules["pyarrow"]
    if isinstance(array, arrow.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(array, arrow.ExtensionArray):
        array = array.storage
    if not hasattr(array, "value_lengths") or not arrow.types.is_nested(array.type):
        return Column(array.to_numpy(zero_copy_only=False))
    counts = array.value_lengths().fill_null(0).to_numpy().astype(np.int64)
    return Column(array.flatten().to_numpy(zero_copy_only=False), counts)


def arrow_container(table: Any) -> Container:
    """The members of a struct, or of a list of structs, are named as in "hits.x"."""
    arrow = sys.modules["pyarrow"]

    def member(column: Any, name: str) -> Column:
        lists = column.combine_chunks()
        counts = lists.value_lengths().fill_null(0).to_numpy().astype(np.int64)
        return Column(lists.flatten().field(name).to_numpy(zero_copy_only=False), counts)

    table = arrow.table(table).flatten()
    container: Container = {}
    for heading, column in zip(table.column_names, table.columns, strict=True):
        if arrow.types.is_struct(inner := getattr(column.type, "value_type", column.type)):
            container |= {f"{heading}.{field.name}": partial(member, column, field.name) for field in inner}
        else:
            container[heading] = partial(arrow_column, column)
    return container


def awkward_column(array: Any) -> Column:
    awkward = sys.modules["awkward"]
    if array.ndim > 2:
        raise Error("it has lists of lists")
    counts = None
    if array.ndim == 2:
        counts, array = np.asarray(awkward.fill_none(awkward.num(array), 0)), awkward.flatten(array)
    values = awkward.to_numpy(array)
    return Column(
        values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values), counts
    )


def awkward_container(array: Any, prefix: str = "") -> Container:
    container: Container = {}
    for field in array.fields:
        if array[field].fields:
            container |= awkward_container(array[field], f"{prefix}{field}.")
        else:
            container[prefix + field] = partial(awkward_column, array[field])
    return container


def any_column(values: Any) -> Column:
    """A number stands for all rows. A matrix has a list in each of its rows."""
    if is_of(values, "awkward", "Array"):
        return awkward_column(values)
    if is_of(values, "pyarrow", "Array", "ChunkedArray"):
        return arrow_column(values)
    if library_of(values).name == "torch":
        values = values.detach()
    elif np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    elif library_of(values).name == "numpy":
        if isinstance(values, list | tuple) and values and np.ndim(values[0]) > 0:
            return lists_column(values)
        values = np.asarray(values)
        if values.dtype == object and values.ndim == 1 and len(values) > 0 and np.ndim(values[0]) > 0:
            return lists_column(values)
    if values.ndim > 2:
        raise Error("it has more than two dimensions")
    if values.ndim == 2:
        return Column(values.reshape(-1), np.full(values.shape[0], values.shape[1]))
    return Column(values)


def lists_column(lists: Any) -> Column:
    return Column(np.concatenate(list(lists)), np.array([len(each) for each in lists]))


def container_of(data: Any) -> Container | None:
    """None if it is no table."""
    if is_of(data, "awkward", "Record"):
        return container_of({field: data[field] for field in data.fields})
    if is_of(data, "awkward", "Array"):
        return awkward_container(data)
    if is_of(data, "pandas", "DataFrame"):
        if data.columns.has_duplicates:
            raise Error(f"two columns are named {data.columns[data.columns.duplicated()][0]}")
        levels = {name: data.index.get_level_values(name) for name in data.index.names if name is not None}
        return container_of(levels | dict(data.items()))
    if hasattr(data, "to_arrow") and hasattr(data, "columns"):
        return arrow_container(data.to_arrow())
    if is_of(data, "pyarrow", "Table", "RecordBatch"):
        return arrow_container(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return container_of({name: data[name] for name in data.dtype.names})
    if isinstance(data, Mapping):
        return {str(heading): partial(any_column, values) for heading, values in data.items()}
    if getattr(data, "ndim", 0) == 2 and data.shape[1] == 3:
        return container_of({name: data[:, i] for i, name in enumerate("xyz")})
    return None
