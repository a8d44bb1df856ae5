"""A user's list of hits or digits: its chosen columns, in our units, and grouped by event."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ._arrays import Array, HostArray, Library, library_of, to_numpy
from ._containers import Column, Container
from ._errors import Error
from ._names import Choice, Condition


@dataclass
class Grouped:
    """Event i has the number `numbers[i]`, the field `fields[i]`, and the rows from `starts[i]` to the next.

    `lines` has each row's place in the input. It is None for a single event that is as it was given.
    """

    columns: dict[str, Array]
    lines: Array | None
    numbers: HostArray
    starts: HostArray
    fields: HostArray  # NaN where the input has none.
    by_entry: bool  # Whether each entry of the input was an event.

    def each_event(self) -> Iterator[tuple[int, float | None, dict[str, Array], Array | None]]:
        for i, (number, bz) in enumerate(zip(self.numbers.tolist(), self.fields.tolist(), strict=True)):
            rows = slice(int(self.starts[i]), int(self.starts[i + 1]))
            columns = {name: values[rows] for name, values in self.columns.items()}
            yield (
                number,
                None if np.isnan(bz) else bz,
                columns,
                None if self.lines is None else self.lines[rows],
            )


def as_numbers(values: Array, heading: str) -> Array:
    """In a type and a layout that the engine takes. Most arrays are so already, and are not copied."""
    library = library_of(values)
    if library.name != "numpy":
        return library.cast(values, "float32") if "float16" in str(values.dtype) else values
    if values.dtype.kind in "iuf" and values.dtype.char not in "eg":
        native = values.dtype.newbyteorder("=")
        has_odd_stride = values.ndim > 0 and values.strides[0] % native.itemsize != 0
        return np.require(values, native, ["C", "A"] if has_odd_stride else ["A"])
    if values.dtype.kind in "cmM":
        raise Error(f"{heading} is of the type {values.dtype}, and must hold real numbers")
    try:
        return values.astype(float)
    except (TypeError, ValueError) as error:
        raise Error(f"{heading} must hold numbers: {error}") from None


def event_numbers(values: HostArray) -> HostArray:
    largest = 2**64 if values.dtype.kind in "iu" else 2 ** (np.finfo(values.dtype).nmant + 1)
    is_good = (
        (values >= 0)
        & (values < float(largest) if values.dtype.kind == "f" else True)
        & (values == values.round())
    )
    if not np.all(is_good):
        raise Error(f"event is {values[~is_good][0]}, but must be an exact whole number of 0 or more")
    return values.astype(np.uint64)


def refuse_repeats(numbers: HostArray) -> None:
    """Files that were joined often have these, and to put two events into one would go unnoticed."""
    distinct, counts = np.unique(numbers, return_counts=True)
    if np.any(counts > 1):
        raise Error(
            f"two entries have the event number {distinct[counts > 1][0]}; "
            "`columns` event= numbers them by their place"
        )


def meets(condition: Condition, values: Array) -> Array:
    is_text = library_of(values).name == "numpy" and values.dtype.kind in "OSUT"
    if isinstance(condition.value, str):
        if not is_text and "bool" not in str(values.dtype):
            raise Error(
                f"{condition.heading} holds numbers, and `where` compares it with '{condition.value}'"
            )
        return condition.compare(np.char.lower(to_numpy(values).astype(str)), condition.value)
    return condition.compare(as_numbers(values, condition.heading), condition.value)


def read_columns(container: Container, choice: Choice) -> dict[str, Column]:
    """Those that are used, all with one length, and in the library of the first."""
    read = {}
    for heading in choice.used():
        try:
            read[heading] = container[heading]()
        except Error as error:
            raise Error(f"{heading}: {error}") from None
    first_heading, first = next(iter(read.items()))
    if first.values.ndim == 0:
        raise Error(f"{first_heading} is a single number, and must be an array")
    library = library_of(first.values)
    n_entries = len(first.values if first.counts is None else first.counts)
    for heading, column in read.items():
        if column.values.ndim == 0:
            column.values = library.xp.broadcast_to(library.put(to_numpy(column.values)), (n_entries,))
        elif (
            library_of(column.values) != library
            and "str" not in column.values.dtype.__class__.__name__.lower()
        ):
            column.values = library.put(to_numpy(column.values))
        length = len(column.values if column.counts is None else column.counts)
        if length != n_entries:
            raise Error(f"{heading} has {length} entries, but {first_heading} has {n_entries}")
        if column.counts is not None and (first.counts is None or np.any(column.counts != first.counts)):
            raise Error(f"the lists in {heading} do not have the lengths of those in {first_heading}")
    return read


def fields_of(bz: Array, starts: HostArray, library: Library) -> HostArray:
    """The one value that each event's rows have."""
    fields = np.full(len(starts) - 1, np.nan)
    has_rows = np.diff(starts) > 0
    fields[has_rows] = to_numpy(bz[library.put(starts[:-1][has_rows])])
    expected = library.put(fields)[library.groups(library.put(starts), len(bz))]
    if bool((differs := library.cast(bz, "float64") != expected).any()):
        raise Error(
            f"bz is {float(bz[differs][0])} in one row, and must be one number in all rows of an event"
        )
    return fields


def group(container: Container, choice: Choice, first_entry: int = 0) -> Grouped:
    """A table has a row for each hit, or an entry of lists for each event. It may be a piece of a file."""
    read = read_columns(container, choice)
    first = next(iter(read.values()))
    library, n_rows = library_of(first.values), len(first.values)
    xp = library.xp

    def converted(name: str) -> Array:
        heading, factor = choice.headings[name], choice.factors[name]
        if name == "particle":
            return read[heading].values
        values = library.workable(as_numbers(read[heading].values, heading))
        return values if factor == 1 else library.cast(values, "float64") * factor

    columns = {name: converted(name) for name in choice.headings}
    entries = library.arange(0)
    per_entry: dict[str, HostArray] = {}
    lines = None
    if first.counts is not None:
        offsets = np.concatenate([[0], np.cumsum(first.counts)])
        entries = library.groups(library.put(offsets), n_rows)
        lines = library.arange(n_rows) - library.put(offsets)[entries]
        for name, heading in choice.headings.items():
            if read[heading].counts is None and name in ("event", "bz"):
                per_entry[name] = to_numpy(columns.pop(name))
            elif read[heading].counts is None:
                columns[name] = columns[name][entries]
    elif "event" in columns or choice.conditions or first_entry > 0:
        lines = library.arange(n_rows) + first_entry

    # With an event number for each hit, the lists say nothing about events.
    by_entry = first.counts is not None and "event" not in columns
    keys = entries if by_entry else columns.pop("event", None)
    rows = None
    if choice.conditions:
        kept = library.arange(n_rows) >= 0
        for condition in choice.conditions:
            column = read[condition.heading]
            met = meets(condition, column.values)
            met = met if library_of(met) == library else library.put(met)
            kept &= met[entries] if first.counts is not None and column.counts is None else met
        rows = xp.where(kept)[0]
    if keys is not None:
        keys = keys if rows is None else keys[rows]
        if bool((keys[1:] < keys[:-1]).any()):
            order = xp.argsort(keys, stable=True) if library.name == "torch" else keys.argsort(kind="stable")
            keys, rows = keys[order], order if rows is None else rows[order]
    if rows is not None and lines is not None:
        columns, lines = {name: values[rows] for name, values in columns.items()}, lines[rows]
        n_rows = len(rows)

    if by_entry and first.counts is not None:
        numbers = event_numbers(per_entry.get("event", first_entry + np.arange(len(first.counts))))
        starts = to_numpy(xp.searchsorted(keys, library.arange(len(numbers) + 1)))
    elif keys is not None:
        changes = to_numpy(xp.where(keys[1:] != keys[:-1])[0]) + 1
        starts = np.concatenate([[0], changes, [n_rows]] if n_rows > 0 else [[0]])
        numbers = event_numbers(to_numpy(keys[library.put(starts[:-1])]))
    else:
        numbers, starts = np.zeros(1, np.uint64), np.array([0, n_rows])

    if "bz" in per_entry and not by_entry:
        columns["bz"] = library.put(per_entry["bz"])[entries if rows is None else entries[rows]]
    if "bz" in columns:
        fields = fields_of(columns.pop("bz"), starts, library)
    else:
        fields = per_entry.get("bz", np.full(len(numbers), np.nan)).astype(float)
    return Grouped(columns, lines, numbers, starts, fields, by_entry)
