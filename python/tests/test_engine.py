"""An engine's options, and the tables that it gives."""

import gc
import pickle

import driftline
import numpy as np
import pytest


def test_columns_are_the_engines_memory_and_outlive_it(digits_file):
    result = driftline.reconstruct(driftline.load(digits_file))
    q_over_pt, before = result.tracks.q_over_pt, result.tracks.q_over_pt.copy()
    assert not q_over_pt.flags.owndata
    assert np.shares_memory(q_over_pt, result.tracks.to_pandas().q_over_pt.to_numpy())
    del result
    gc.collect()
    driftline.reconstruct(digits_file)
    assert np.array_equal(q_over_pt, before)


def test_tracks_and_clusters_refer_to_one_another(engine, hits, expected):
    result = engine.run(hits, 5)
    tracks, clusters, records = result.tracks, result.clusters, result.tracks.to_awkward()
    assert tracks.covariance.shape == (len(tracks), 15)
    np.testing.assert_allclose(tracks.momentum, np.sqrt(tracks.px**2 + tracks.py**2 + tracks.pz**2))
    for i in (0, len(tracks) // 2, -1):
        own = result.clusters_of(i)
        assert set(clusters.event[own]) == {tracks.event[i]}
        assert np.median(clusters.track[own]) == tracks.track[i]
        assert np.all(np.diff(clusters.row[own]) > 0)
        lines = [
            int(line) - 2 for line in expected.lines.iloc[i].split()
        ]  # A CSV file has a header, and counts from 1.
        assert records.lines[i].to_list() == lines == list(clusters.line[own])
    assert 1 <= clusters.sector.min() <= clusters.sector.max() <= 24
    assert [len(one.tracks) for one in result] == list(result.events.n_tracks)
    assert np.array_equal(pickle.loads(pickle.dumps(result)).tracks.pt, tracks.pt)


def test_without_a_field_there_is_no_pt(reco, tmp_path):
    reco("simulate", "-o", tmp_path / "in.h5", "--bz", 0, "--particles", 5)
    tracks = driftline.reconstruct(tmp_path / "in.h5").tracks
    assert len(tracks) >= 4 and np.all(np.isnan(tracks.pt)) and not tracks.charge.any()
    assert np.median(abs(tracks.d0)) < 0.5


def test_settings_of_every_type_and_their_change(hits):
    engine = driftline.Engine(
        "star-tpc", settings={"merger": {"min_clusters": 200}, "neural.window": (3, 3, 3)}
    )
    assert len(engine.run(hits, 5).tracks) == 0
    with pytest.raises(driftline.Error):
        engine.set_settings({"merger.min_clusters": 10, "clusterer.method": "magic"})
    assert "min_clusters = 200" in engine.settings
    engine.set_settings({"merger.min_clusters": 10})
    assert len(engine.run(hits, 5).tracks) > 20


def test_calibration_trd_and_refit(reco, tmp_path):
    frame, maps, out, again = (tmp_path / name for name in ("in.h5", "maps.h5", "out.h5", "again.h5"))
    reco(
        "simulate",
        "-o",
        frame,
        "--particles",
        10,
        "--mean-pt",
        2,
        "--trd",
        "--material",
        0.05,
        "--write-calibration",
        maps,
    )
    reco("run", frame, "-o", out, "--calibration", maps)
    reco("refit", out, "-o", again, "--calibration", maps, "--mass", "proton")
    engine = driftline.Engine("alice-run3")
    engine.set_calibration(maps)
    result = engine.run(frame)
    assert np.array_equal(result.tracks.d0, driftline.load(out).tracks["beam_d0"])
    assert len(result.trd_matches) > 0
    assert np.array_equal(
        engine.refit(result, "proton").tracks.q_over_pt, driftline.load(again).tracks["q_over_pt"]
    )


def test_pages_and_compressed_clusters_as_bytes(reco, tmp_path):
    reco("simulate", "-o", tmp_path / "in.h5", "--particles", 10)
    reco("convert", tmp_path / "in.h5", "-o", tmp_path / "in.raw", "--to", "row12")
    engine = driftline.Engine("alice-run3")
    result = engine.run((tmp_path / "in.raw").read_bytes(), -5, readout="triggered", compress=True)
    assert np.array_equal(result.tracks.pt, engine.run(tmp_path / "in.h5").tracks.pt)
    assert np.array_equal(engine.run(result.dlz, tracks=False).clusters.q_tot, result.clusters.q_tot)


def test_straws(reco, straws_file, tmp_path):
    reco("run", straws_file, "-o", tmp_path / "out.h5")
    hits, stored = driftline.load(straws_file), driftline.load(tmp_path / "out.h5").straw_tracks
    from_arrays = driftline.reconstruct(hits.straw_hits, "panda-stt", hits.bz)
    for result in (driftline.reconstruct(straws_file).event(0), from_arrays):
        np.testing.assert_allclose(result.tracks.pt, 1 / abs(stored["q_over_pt"]), rtol=1e-6)
        assert set(result.straw_hits.track[result.clusters_of(0)]) == {0}


def test_progress_runs_from_nothing_to_all(engine, hits):
    told = []
    engine.run(hits, 5, progress=lambda done, total: told.append((done, total)))
    assert told == sorted(told) and told[0] == (0, 3) and told[-1] == (3, 3) and len(told) > 10


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_arrays_come_back_in_their_library_and_on_their_device(name, engine, hits, digits_file, check_tracks):
    library = pytest.importorskip(name)
    on_gpu = engine.backend == "Cuda"
    if name == "cupy" and not on_gpu:
        pytest.skip("this build is for a CPU")

    def put(values):
        return library.asarray(np.array(values), **({"device": "cuda"} if name == "torch" and on_gpu else {}))

    data = {column: put(hits[column]) for column in hits}
    result = engine.run(data, 5)
    check_tracks(result.tracks.to_pandas())
    for _, values in result.tracks.items() + result.clusters.items():
        assert type(values) is type(data["x"]) and values.device == data["x"].device
    assert result.clusters.to_pandas().track.equals(engine.run(hits, 5).clusters.to_pandas().track)

    digits = driftline.load(digits_file).digits
    tracks = engine.run({column: put(values.astype(np.int64)) for column, values in digits.items()}, 5).tracks
    assert np.array_equal(tracks.to_numpy()["q_over_pt"], engine.run(digits, 5).tracks.q_over_pt)
