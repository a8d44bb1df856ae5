#!/usr/bin/env python3
"""Check reco's ROOT files against ROOT itself: it writes our input, and reads our output."""

import argparse
import csv
import math
import subprocess
import tempfile
from array import array
from pathlib import Path

import ROOT

N_EVENTS = 3


def check(holds: bool, what: str) -> None:
    if not holds:
        raise SystemExit(f"wrong: {what}")
    print(f"right: {what}")


def write_vectors(clusters: str, path: Path) -> None:
    """A tree with a std::vector<float> of each coordinate for each event."""
    with ROOT.TFile(str(path), "RECREATE"):
        tree, event = ROOT.TTree("hits", "hits"), array("i", [0])
        vectors = {name: ROOT.std.vector["float"]() for name in "xyz"}
        tree.Branch("event", event, "event/I")
        for name, vector in vectors.items():
            tree.Branch(name, vector)
        for event[0] in range(N_EVENTS):
            own = ROOT.RDataFrame("clusters", clusters).Filter(f"event == {event[0]}")
            for name, vector in vectors.items():
                vector.swap(own.Take["float"](name).GetValue())
            tree.Fill()
        tree.Write()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reco", type=Path)
    program = parser.parse_args().reco.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def reco(*words: str) -> None:
            subprocess.run([program, *words, "--detector", "star-tpc", "--bz", "5"], cwd=folder, check=True)

        def listed(path: str) -> list[dict[str, str]]:
            return list(csv.DictReader((folder / path).read_text().splitlines()))

        reco("simulate", "-o", "digits.h5", "--particles", "30", "--frames", str(N_EVENTS))
        for output in ("tracks.root", "tracks.csv"):
            reco("run", "digits.h5", "-o", output)
        ours, expected = str(folder / "tracks.root"), listed("tracks.csv")
        tracks = ROOT.RDataFrame("tracks", ours)
        check(tracks.Count().GetValue() == len(expected) > 50, "RDataFrame counts the tracks")
        total = sum(float(track["pt"]) for track in expected)
        check(math.isclose(tracks.Sum("pt").GetValue(), total, rel_tol=1e-5), "it reads their pT")
        whole = tracks.Filter("clusters.size() == n_hits && covariance.size() == 15 && covariance[14] > 0")
        check(whole.Count().GetValue() == len(expected), "it reads their lists and covariances")

        write_vectors(ours, folder / "vectors.root")
        ROOT.RDataFrame("clusters", ours).Snapshot(
            "hits", str(folder / "flat.root"), ["event", "x", "y", "z"]
        )
        for form in ("vectors", "flat"):
            reco("run", f"{form}.root", "-o", f"{form}.csv")
        found = [[track["pt"] for track in listed(f"{form}.csv")] for form in ("vectors", "flat")]
        check(found[0] == found[1], "ROOT's vectors and its flat tree give the same tracks")
        check(abs(len(found[0]) - len(expected)) <= 0.1 * len(expected), "they are about those of the digits")


if __name__ == "__main__":
    main()
