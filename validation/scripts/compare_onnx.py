#!/usr/bin/env python3
"""Check that reco's kernels give a model the outputs that ONNX Runtime does, on a simulated frame."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import onnxruntime

TOLERANCE = 1e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reco", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for reco")
    args = parser.parse_args()
    options = [f"--model={model}" for model in args.models] + [f"--set={setting}" for setting in args.set]
    with tempfile.TemporaryDirectory() as work:
        frame, training = f"{work}/frame.h5", f"{work}/training.h5"
        for command in (
            ["simulate", "-o", frame, "--particles", "100"],
            ["convert", frame, "-o", training, "--to", "training", *options],
        ):
            subprocess.run([args.reco, *command], check=True, stdout=subprocess.DEVNULL)
        with h5py.File(training) as file:
            tables = {name: table[()] for name, table in file["frames/000000"].items()}
    runtimes = [onnxruntime.InferenceSession(model) for model in args.models]
    expected = [
        output for one in runtimes for output in one.run(None, {one.get_inputs()[0].name: tables["inputs"]})
    ]
    worst = np.max([abs(tables[f"output{k}"] - output).max() for k, output in enumerate(expected)])
    print(
        f"{args.models[0].name}: on {len(tables['inputs'])} peaks the outputs differ by at most {worst:.1e}"
    )
    sys.exit(0 if worst < TOLERANCE else 1)


if __name__ == "__main__":
    main()
