"""Point clouds and TPCs of modules."""

import driftline
import numpy as np
import pytest


def two_helices(event=0):
    """From (0, 0, 30), with rigidities of 0.3 and -0.2 GeV/c in 20 kG."""
    rng, path, parts = np.random.default_rng(event), np.arange(0, 25, 0.1), []
    for rigidity, phi in ((0.3, 0.4), (-0.2, 2.5)):
        turn = -2.99792458e-4 * 20 / rigidity
        place = 0.8 * np.exp(1j * phi) * (np.exp(1j * turn * path) - 1) / (1j * turn)
        parts.append(np.column_stack([place.real, place.imag, 30 + 0.6 * path]))
    points = np.concatenate(parts) + rng.normal(0, 0.05, (2 * len(path), 3))
    return dict(zip("xyz", points.T, strict=True)) | {"event": np.full(len(points), event)}


def test_hits_without_a_detector_are_a_cloud_of_points():
    with pytest.warns(UserWarning, match="cloud of points"):
        result = driftline.reconstruct(two_helices(), bz=20)
    tracks = result.tracks
    assert sorted(tracks.rigidity) == pytest.approx([-0.2, 0.3], rel=0.05)
    assert tracks.dir_z == pytest.approx([0.6, 0.6], abs=0.03)
    assert tracks.pt == pytest.approx(np.sqrt(1 - tracks.dir_z**2) * abs(tracks.rigidity), rel=1e-5)
    assert tracks.vertex_z == pytest.approx([30, 30], abs=0.1)
    assert np.bincount(result.clusters.track + 1, minlength=3)[1:] == pytest.approx([250, 250], abs=10)


def test_events_of_a_chamber_are_joined_drawn_and_saved(tmp_path):
    hits = {name: np.append(two_helices(0)[name], two_helices(1)[name]) for name in ("x", "y", "z", "event")}
    result = driftline.reconstruct(hits, detector="attpc", bz=20)
    assert list(result.tracks.event) == [0, 0, 1, 1]
    assert (hits["event"][result.clusters.line[result.clusters_of(3)]] == 1).all()
    assert '"paths"' in result.show().html
    driftline.save(result, tmp_path / "tracks.parquet")
    saved = pytest.importorskip("pyarrow.parquet").read_table(tmp_path / "tracks.parquet")
    assert saved["rigidity"].to_pylist() == list(result.tracks.rigidity)
