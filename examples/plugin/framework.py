"""Stands in for a framework: loads the plug-in, runs it on a worker thread, and compares it with reco run."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

ADC_SCALE = 4  # An event file stores quarters of a count.


def tracks_of_plugin(library: Path, frame: Any, calibration: Path) -> NDArray[np.float32]:
    digits = frame["digits"]
    per_sector = np.diff(digits["sector_offsets"][()]).astype(int)
    sector = np.repeat(np.arange(len(per_sector), dtype=np.int32), per_sector)
    columns = [sector, *(digits[name][()].astype(np.int32) for name in ("row", "pad", "time"))]
    adc = digits["adc"][()].astype(np.float32) / ADC_SCALE
    q_over_pt = np.empty(len(adc), np.float32)

    plugin = ctypes.CDLL(str(library))
    plugin.plugin_start.restype, plugin.plugin_process.restype = ctypes.c_void_p, ctypes.c_int64
    engine = ctypes.c_void_p(plugin.plugin_start(b"alice-run3", bytes(calibration)))
    if not engine:
        sys.exit("the plug-in did not start")
    bz, n = ctypes.c_double(frame.attrs["bz"]), ctypes.c_size_t(len(adc))
    arguments = (engine, bz, n, *(column.ctypes for column in columns), adc.ctypes, n, q_over_pt.ctypes)
    with ThreadPoolExecutor() as workers:
        n_tracks = workers.submit(plugin.plugin_process, *arguments).result()
    plugin.plugin_stop(engine)
    return q_over_pt[: max(n_tracks, 0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reco", type=Path)
    parser.add_argument("plugin", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        digits, maps, result = (Path(folder, name) for name in ("digits.h5", "maps.h5", "result.h5"))
        flaws = ["--distortion", "1", "--gain-spread", "0.1", "--drift-error", "0.01"]
        simulate = ["simulate", "-o", digits, "--particles", "50", "--write-calibration", maps, *flaws]
        for command in (simulate, ["run", digits, "-o", result, "--calibration", maps]):
            subprocess.run([given.reco, *map(str, command)], check=True)
        with h5py.File(digits) as simulated, h5py.File(result) as found:
            ours = tracks_of_plugin(given.plugin.resolve(), simulated["frames/000000"], maps)
            theirs = found["frames/000000/tracks/q_over_pt"][()]
    if len(ours) == 0 or not np.array_equal(ours, theirs):
        sys.exit(f"the plug-in's {len(ours)} tracks are not the {len(theirs)} of reco run")
    print(f"The plug-in gives the {len(ours)} tracks of reco run.")


if __name__ == "__main__":
    main()
