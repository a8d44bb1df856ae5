"""The event display: an end view, a side view, and one row's pads against time."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import LogNorm, hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter
from numpy.typing import NDArray

from ._events import Table

Array = NDArray[Any]

LOOSE = (0.72, 0.72, 0.72)
MOST_COLUMNS = 4000


def track_colours(track: Array) -> Array:
    """Successive tracks lie far apart on the colour wheel. A cluster on no track is grey."""
    hue = (track.astype(float) * 0.618034) % 1
    colours = hsv_to_rgb(np.stack([hue, np.full_like(hue, 0.9), 0.65 + 0.15 * (track % 3)], axis=-1))
    return np.where(track[:, None] < 0, LOOSE, colours)


def scatter_clusters(axes: Axes, across: Array, up: Array, track: Array) -> None:
    order = np.argsort(track >= 0, kind="stable")  # Tracks on top.
    size = float(np.clip(4e4 / max(len(track), 1), 0.15, 8))
    axes.scatter(across[order], up[order], size, track_colours(track[order]), linewidths=0, rasterized=True)


def draw_end_view(axes: Axes, clusters: Array, outline: Array, tracklets: Array) -> None:
    x, y, _, _, _, track = clusters.T
    corners = list(outline.reshape(len(outline), -1, 2))
    axes.add_collection(PolyCollection(corners, facecolor="0.975", edgecolor="0.8", linewidth=0.5))
    scatter_clusters(axes, x, y, track)
    tracklets = tracklets[np.argsort(tracklets[:, 4] >= 0, kind="stable")]
    ends = tracklets[:, :4].reshape(-1, 2, 2)
    axes.add_collection(LineCollection(list(ends), colors=track_colours(tracklets[:, 4]), linewidths=0.8))
    reach = 1.03 * abs(ends).max(initial=abs(outline).max())
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect=1, xlabel="x (cm)", ylabel="y (cm)")
    axes.set_title(f"{len(track):,} clusters, {len(np.unique(track[track >= 0])):,} tracks")


def draw_side_view(axes: Axes, arrays: Table, texts: dict[str, str]) -> None:
    """In a continuous frame a cluster's z is not known, so its time stands in for it."""
    x, y, z, time, side, track = arrays["clusters"].T
    _, _, start, end, length = arrays["ranges"][0]
    reach = 1.03 * abs(arrays["outline"]).max()
    if texts["readout"] == "continuous":
        scatter_clusters(axes, time, side * np.hypot(x, y), track)
        axes.set(xlim=(start, end), xlabel=texts["time_label"], ylabel="radius (cm), negative for z < 0")
    else:
        scatter_clusters(axes, z, y, track)
        for wall in (-length, 0, length):
            axes.axvline(wall, color="0.8", linewidth=0.5, zorder=0)
        axes.set(xlabel="z (cm)", ylabel="y (cm)")
    axes.set(ylim=(-reach, reach), title="side view")


def draw_row(figure: Figure, axes: Axes, arrays: Table, texts: dict[str, str]) -> None:
    first_pad, last_pad, start, end, _ = arrays["ranges"][0]
    if len(arrays["row_digits"]):
        pad, time, adc = arrays["row_digits"].T
        # In a long window a column shows the highest of several bins.
        first, bins = time.min(), np.ptp(time) // MOST_COLUMNS + 1
        columns = ((time - first) // bins).astype(int)
        image = np.zeros((int(last_pad - first_pad) + 1, columns.max() + 1))
        np.maximum.at(image, ((pad - first_pad).astype(int), columns), adc)
        shown = axes.imshow(
            np.ma.masked_equal(image, 0),
            extent=(first - 0.5, first + image.shape[1] * bins - 0.5, first_pad - 0.5, last_pad + 0.5),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            cmap="Blues",
            norm=LogNorm(0.5, max(adc.max(), 10)),
        )
        scale = axes.inset_axes((1.01, 0, 0.012, 1))
        bar = figure.colorbar(shown, cax=scale, label="ADC counts", format=ScalarFormatter())
        bar.minorticks_off()
    pad, time, pad_width, time_width, track = arrays["row_clusters"].T
    colours = np.where(track[:, None] < 0, 0.1, track_colours(track))
    axes.add_collection(
        EllipseCollection(
            4 * time_width,
            4 * pad_width,
            np.zeros_like(pad),
            units="xy",
            offsets=np.column_stack([time, pad]),
            offset_transform=axes.transData,
            facecolors="none",
            edgecolors=colours,
            linewidths=0.7,
        )
    )
    axes.scatter(time, pad, 5, colours, linewidths=0)
    axes.set(xlim=(start - 0.5, end + 0.5), ylim=(first_pad - 0.5, last_pad + 0.5))
    axes.set(xlabel=texts["time_label"], ylabel="pad", title=f"{texts['row_title']}: {len(pad):,} clusters")


def draw_event(arrays: Table, texts: dict[str, str], output: Path) -> None:
    figure = Figure(figsize=(13, 11), layout="constrained")
    grid = figure.add_gridspec(2, 2, height_ratios=(6, 5))
    draw_end_view(figure.add_subplot(grid[0, 0]), arrays["clusters"], arrays["outline"], arrays["tracklets"])
    draw_side_view(figure.add_subplot(grid[0, 1]), arrays, texts)
    draw_row(figure, figure.add_subplot(grid[1, :]), arrays, texts)
    figure.suptitle(texts["title"])
    figure.savefig(output, format=texts["format"], dpi=120)
