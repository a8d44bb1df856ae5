"""Tracks in the terms that an analysis uses, from their stored states (docs/method.md)."""

import math
from collections.abc import Callable

from ._arrays import Array, Library

BEND_PER_KG = -2.99792458e-4  # The curvature in 1/cm, for each kG of field and c/GeV of q/pT.

MOMENTUM = ("pt", "eta", "phi", "charge", "p", "px", "py", "pz")
PLACE = ("d0", "z0", "first_x", "first_y", "first_z", "first_phi")
FLIGHT = ("dir_x", "dir_y", "dir_z", "rigidity")


def of_free_tracks(library: Library, column: Callable[[str], Array]) -> dict[str, Array]:
    """About the z axis, as in a barrel."""
    xp = library.xp
    x, y, z = (column(f"dir_{axis}") for axis in "xyz")
    p, across = column("rigidity") * column("charge"), xp.hypot(x, y)
    angles = {"eta": xp.arcsinh(z / xp.where(across == 0, math.nan, across)), "phi": xp.arctan2(y, x)}
    return angles | {"pt": p * across, "p": p, "px": p * x, "py": p * y, "pz": p * z}


def momentum(library: Library, q_over_pt: Array, phi: Array, tan_lambda: Array) -> dict[str, Array]:
    """Without a field there is no pT, and the charge is 0."""
    xp = library.xp
    pt = 1 / xp.where(q_over_pt == 0, math.nan, abs(q_over_pt))
    return {
        "pt": pt,
        "eta": xp.arcsinh(tan_lambda),
        "phi": phi,
        "charge": library.cast(q_over_pt > 0, "int32") - library.cast(q_over_pt < 0, "int32"),
        "p": pt * xp.sqrt(1 + tan_lambda**2),
        "px": pt * xp.cos(phi),
        "py": pt * xp.sin(phi),
        "pz": pt * tan_lambda,
    }


def flight(library: Library, q_over_pt: Array, phi: Array, tan_lambda: Array) -> dict[str, Array]:
    """`FLIGHT`: a state as the free finder gives it."""
    xp = library.xp
    secant = xp.sqrt(1 + tan_lambda**2)
    direction = {"dir_x": xp.cos(phi) / secant, "dir_y": xp.sin(phi) / secant, "dir_z": tan_lambda / secant}
    return direction | {"rigidity": secant / xp.where(q_over_pt == 0, math.nan, q_over_pt)}


def of_straw_tracks(library: Library, stored: Callable[[str], Array]) -> dict[str, Array]:
    state = [stored(name) for name in ("q_over_pt", "phi", "tan_lambda")]
    return momentum(library, *state) | flight(library, *state)


def of_tpc_tracks(
    library: Library, stored: Callable[[str], Array], has_beam_state: bool, bz: Array
) -> dict[str, Array]:
    """`MOMENTUM`, `PLACE` and `FLIGHT`, as `summarise_track` has them for a CSV file.

    They are those of the state at the beam line if there is one. Otherwise the helix is continued from the
    innermost cluster to where it passes nearest that line.
    """
    xp = library.xp

    def within_half_turn(angle: Array) -> Array:
        return (angle + math.pi) % (2 * math.pi) - math.pi

    alpha, x, y, z, sin_phi = map(stored, ("alpha", "x", "y", "z", "sin_phi"))
    heading = alpha + xp.arcsin(sin_phi)
    first = {
        "first_x": x * xp.cos(alpha) - y * xp.sin(alpha),
        "first_y": x * xp.sin(alpha) + y * xp.cos(alpha),
        "first_z": z,
        "first_phi": within_half_turn(heading),
    } | flight(library, stored("q_over_pt"), heading, stored("tan_lambda"))
    if has_beam_state:
        at_beam = momentum(library, *map(stored, ("beam_q_over_pt", "beam_phi", "beam_tan_lambda")))
        return {**at_beam, "d0": stored("beam_d0"), "z0": stored("beam_z"), **first}

    q_over_pt, tan_lambda = stored("q_over_pt"), stored("tan_lambda")
    curvature = BEND_PER_KG * bz * q_over_pt
    cos_phi = xp.sqrt(1 - sin_phi**2)
    along, left = x * cos_phi + y * sin_phi, y * cos_phi - x * sin_phi  # The cluster, as the flight sees it.
    turn = xp.arctan2(curvature * along, 1 + curvature * left)
    arc = xp.where(curvature == 0, along, turn / xp.where(curvature == 0, 1.0, curvature))
    d0 = (2 * left + curvature * (x**2 + y**2)) / (1 + xp.hypot(curvature * along, 1 + curvature * left))
    at_beam = momentum(library, q_over_pt, within_half_turn(heading - turn), tan_lambda)
    return {**at_beam, "d0": d0, "z0": z - arc * tan_lambda, **first}
