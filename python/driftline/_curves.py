"""Helices, for the pictures. A place in the plane is a complex number."""

import numpy as np

from ._arrays import HostArray


def arc_length(start: HostArray, heading: HostArray, end: HostArray) -> HostArray:
    """In the plane, along the circle that leaves `start` with that heading and passes through `end`."""
    chord = (end - start) * np.exp(-1j * heading)
    half_turn = np.minimum(abs(np.angle(chord)), 0.9 * np.pi)  # Near a whole turn the chord tells nothing.
    length: HostArray = abs(chord) / np.sinc(half_turn / np.pi)
    return length


def along_circle(start: HostArray, heading: HostArray, curvature: HostArray, arc: HostArray) -> HostArray:
    half_turn = curvature * arc / 2
    place: HostArray = start + arc * np.sinc(half_turn / np.pi) * np.exp(1j * (heading + half_turn))
    return place


def on_wires(
    centre: HostArray, z: HostArray, slope: HostArray, curvature: HostArray, tan_lambda: HostArray
) -> tuple[HostArray, HostArray]:
    """Where tracks from the origin pass straw wires, in the plane and in z. Without a dip, at the centre."""
    place, along = centre, np.zeros_like(z)
    for _ in range(3):
        half_turn = np.arcsin(np.clip(abs(curvature * place) / 2, 1e-6, 1))
        along = np.nan_to_num(tan_lambda * abs(place) * half_turn / np.sin(half_turn) - z)
        place = centre + slope * along
    return place, z + along
