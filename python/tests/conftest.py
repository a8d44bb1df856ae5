"""Small simulated inputs, and what `reco` makes of them. The tests are of the installed package."""

import subprocess

import driftline
import numpy as np
import pandas as pd
import pytest

DETECTOR, BZ = "star-tpc", 5


@pytest.fixture(scope="session")
def reco():
    def run(*words, status=0, **options):
        done = subprocess.run(["reco", *map(str, words)], capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


@pytest.fixture(scope="session")
def digits_file(reco, folder):
    reco(
        "simulate",
        "-o",
        folder / "digits.h5",
        "--detector",
        DETECTOR,
        "--bz",
        BZ,
        "--particles",
        12,
        "--frames",
        3,
    )
    return folder / "digits.h5"


@pytest.fixture(scope="session")
def straws_file(reco, folder):
    reco("simulate", "-o", folder / "straws.h5", "--detector", "panda-stt", "--collisions", 20, "--frames", 2)
    return folder / "straws.h5"


@pytest.fixture(scope="session")
def hits(digits_file):
    """The events 10, 11 and 12, with their rows shuffled."""
    table = driftline.reconstruct(digits_file).clusters.to_pandas()[["event", "x", "y", "z", "charge"]]
    table = table.astype({"x": float, "y": float, "z": float}).assign(event=table.event + 10)
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


@pytest.fixture(scope="session")
def expected(reco, folder, hits):
    hits.to_csv(folder / "hits.csv", index=False)
    reco("run", folder / "hits.csv", "-o", folder / "tracks.csv", "--detector", DETECTOR, "--bz", BZ)
    tracks = pd.read_csv(folder / "tracks.csv")
    assert len(tracks) > 20
    return tracks


@pytest.fixture(scope="session")
def engine():
    return driftline.Engine(DETECTOR)


@pytest.fixture(scope="session")
def check_tracks(expected):
    """To the digits that a CSV file has."""

    def check(tracks, first_event=10):
        assert np.array_equal(np.asarray(tracks["event"]) - first_event, expected.event - 10)
        for name in ("track", "charge", "n_hits", "ndf"):
            assert np.array_equal(np.asarray(tracks[name]), expected[name]), name
        for name in (
            "pt",
            "eta",
            "phi",
            "d0",
            "z0",
            "dedx",
            "first_x",
            "first_y",
            "first_z",
            "first_phi",
            "dir_x",
            "dir_y",
            "dir_z",
            "rigidity",
            "length",
        ):
            np.testing.assert_allclose(
                tracks[name], expected[name].fillna(0), rtol=1e-5, atol=1e-4, err_msg=name
            )

    return check
