#!/usr/bin/env python3
"""Match ALICE's Run 1 events to tracklets made of their TRD points, and to the same turned by one sector."""

import argparse
import csv
import json
import lzma
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SECTORS = 18
FIRST_LAYER, LAYER_PITCH = 297.5, 12.6  # cm, to the middle of the drift
LEAST_POINTS = 10
COLUMNS = {"sector": "u1", "layer": "u1", "x": "f4", "y": "f4", "z": "f4", "slope": "f4"}


def read_points(path: Path) -> Array:
    with lzma.open(path, "rt") as file:
        lines = [line for line in csv.DictReader(file, delimiter=";") if float(line["fDetId"]) == 2]
    return np.array([[line[f"fV.f{axis}"] for axis in "XYZ"] for line in lines], float).reshape(-1, 3)


def touching(x: Array, y: Array, z: Array) -> Iterator[Array]:
    """Sets of points that follow each other, in one pad row or in two neighbouring ones."""
    linked = (abs(x - x[:, None]) < 0.7) & (abs(y - y[:, None]) < 0.45) & (abs(z - z[:, None]) < 9.5)
    label = np.arange(len(x))
    while ((lowest := np.where(linked, label, len(x)).min(axis=1)) != label).any():
        label = lowest
    return (np.flatnonzero(label == one) for one in np.unique(label))


def form_tracklets(points: Array) -> Array:
    """A line through each set, in the pad row that has most of its points. The rows are as in COLUMNS."""
    place = points[:, 0] + 1j * points[:, 1]
    sector = np.floor(np.angle(place) / (2 * np.pi) * SECTORS) % SECTORS
    local = place * np.exp(-2j * np.pi * (sector + 0.5) / SECTORS)
    layer = np.round((local.real - FIRST_LAYER) / LAYER_PITCH)
    tracklets = []
    for chamber in sorted(set(zip(sector, layer, strict=True))):
        own = (sector == chamber[0]) & (layer == chamber[1])
        x, y, z = local.real[own], local.imag[own], points[own, 2]
        for group in touching(x, y, z):
            row_z = np.sort(z[group])[len(group) // 2]
            row = group[abs(z[group] - row_z) < 1]
            if len(row) < LEAST_POINTS or np.ptp(x[row]) < 1:
                continue
            slope = np.polyfit(x[row], y[row], 1)[0]
            tracklets.append([*chamber, x[row].mean(), y[row].mean(), row_z, slope])
    return np.array(tracklets).reshape(-1, len(COLUMNS))


def width(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.1587, 0.8413])) / 2) if len(values) > 1 else float("nan")


def match(reco: Path, events: Path, tracklets: dict[int, Array], turn: int) -> dict[str, float]:
    source, result = events.with_name("with-trd.h5"), events.with_name("matched.h5")
    shutil.copy(events, source)
    with h5py.File(source, "a") as file:
        for number, table in tracklets.items():
            group = file.create_group(f"frames/{number:06d}/trd_tracklets")
            group["time"] = np.zeros(len(table))
            for (name, kind), column in zip(COLUMNS.items(), table.T, strict=True):
                group[name] = ((column + turn) % SECTORS if name == "sector" else column).astype(kind)
    result.unlink(missing_ok=True)
    subprocess.run([reco, "run", source, "-o", result], check=True, stdout=subprocess.DEVNULL)
    with h5py.File(result) as file:
        tables = [file[f"frames/{number:06d}/trd_matches"] for number in tracklets]
        lengths = np.concatenate([np.unique(table["track"], return_counts=True)[1] for table in tables])
        figures = {
            "matched": len(lengths),
            "with_four_or_more": int((lengths >= 4).sum()),
            "used": int(lengths.sum()),
        }
        return figures | {
            f"width_{axis}": width(np.concatenate([table[f"residual_{axis}"][()] for table in tables]))
            for axis in ("y", "z", "slope")
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reco", type=Path)
    parser.add_argument("folder", type=Path, help="the events, with events.csv and events.py")
    args = parser.parse_args()
    with (args.folder / "events.csv").open() as file:
        tracklets = {
            number: form_tracklets(read_points(args.folder / f"{line['event']}_Clusters.csv.xz"))
            for number, line in enumerate(csv.DictReader(file))
            if int(line["trd_clusters"]) > 0
        }
    with tempfile.TemporaryDirectory() as work:
        events = Path(work) / "events.h5"
        subprocess.run([sys.executable, args.folder / "events.py", "convert", events], check=True)
        report = {
            name: match(args.reco, events, tracklets, turn) for name, turn in (("as_is", 0), ("turned", 1))
        }
    print(json.dumps({"tracklets": sum(map(len, tracklets.values()))} | report, indent=1))


if __name__ == "__main__":
    main()
