"""The event display of straw tubes: an end view, and the hits' azimuths against time."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from ._curves import on_wires
from ._display import Array, track_colours
from ._events import Table


def hit_places(arrays: Table) -> Array:
    """A skewed wire is drawn at its centre or, on a track whose dip is known, at that track's z."""
    tube, _, track = arrays["hits"].T
    x, y, z, slope_x, slope_y, _ = arrays["tubes"][tube.astype(int)].T
    # A hit on no track gets the last line.
    curvature, _, dip, _ = np.vstack([arrays["tracks"], np.full(4, np.nan)])[track.astype(int)].T
    return on_wires(x + 1j * y, z, slope_x + 1j * slope_y, curvature, dip)[0]


def draw_tubes(axes: Axes, places: Array, pitch: float, colours: Array) -> None:
    offsets = np.column_stack([places.real, places.imag])
    axes.add_collection(
        EllipseCollection(
            pitch, pitch, 0, units="xy", offsets=offsets, offset_transform=axes.transData, facecolors=colours
        )
    )


def draw_end_view(axes: Axes, arrays: Table, places: Array) -> None:
    x, y, _, _, _, skewed = arrays["tubes"].T
    track, pitch = arrays["hits"][:, 2], arrays["ranges"][0, 1]
    reach = np.hypot(x, y).max() + pitch
    draw_tubes(axes, x + 1j * y, pitch, np.where(skewed[:, None] > 0, (0.92, 0.95, 1), 0.95))
    order = np.argsort(track, kind="stable")  # Tracks on top.
    draw_tubes(axes, places[order], pitch, track_colours(track[order]))
    colours = track_colours(np.arange(len(arrays["tracks"])))
    for (curvature, phi, _, _), colour in zip(arrays["tracks"], colours, strict=True):
        chord = np.linspace(0, min(reach, 2 / max(abs(curvature), 1e-9)), 60)
        arc = chord * np.exp(1j * (phi + np.arcsin(np.clip(curvature * chord / 2, -1, 1))))
        axes.plot(arc.real, arc.imag, color=colour, linewidth=0.6)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect=1, xlabel="x (cm)", ylabel="y (cm)")
    axes.set_title(f"{len(track):,} hits, {len(colours):,} tracks")


def draw_times(axes: Axes, arrays: Table, places: Array, label: str) -> None:
    _, time, track = arrays["hits"].T
    _, phi, _, time0 = arrays["tracks"].T
    axes.scatter(time, np.angle(places, deg=True), 8, track_colours(track), linewidths=0, rasterized=True)
    axes.scatter(time0, np.degrees(phi), 40, track_colours(np.arange(len(phi))), marker="+")
    axes.set(xlim=(0, arrays["ranges"][0, 0]), ylim=(-180, 180), xlabel=label, ylabel="azimuth (degrees)")
    axes.set_title("hits, and + where each track starts")


def draw_straws(arrays: Table, texts: dict[str, str], output: Path) -> None:
    figure = Figure(figsize=(15, 8), layout="constrained")
    end, times = figure.subplots(1, 2, width_ratios=(8, 7))
    places = hit_places(arrays)
    draw_end_view(end, arrays, places)
    draw_times(times, arrays, places, texts["time_label"])
    figure.suptitle(texts["title"])
    figure.savefig(output, format=texts["format"], dpi=120)
