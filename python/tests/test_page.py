"""The event page, in a browser without a network."""

import shutil
from contextlib import contextmanager

import driftline
import numpy as np
import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=flags)


@contextmanager
def opened(browser, path):
    page, faults = browser.new_page(offline=True), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert faults == []


def trace(page, name):
    found = page.evaluate("name => document.getElementById('view').data.find(t => t.name === name)", name)
    return found and found | {"points": np.array([found[axis] for axis in "xyz"], float).T}


def test_events_hits_and_curves(browser, reco, digits_file, tmp_path):
    reco("display", digits_file, "-o", tmp_path / "a.html")
    result = driftline.reconstruct(digits_file)
    with opened(browser, tmp_path / "a.html") as page:
        page.wait_for_selector("#view canvas")
        for one in result:
            assert f"{len(one.tracks)} tracks" in page.inner_text("#notes")
            hits, curves = trace(page, "hits")["points"], trace(page, "tracks")
            assert len(hits) == np.count_nonzero(one.clusters.track >= 0)
            assert f"pT {one.tracks.pt[0]:.3f} GeV/c" in curves["text"][0]
            corners = curves["points"][np.isfinite(curves["points"][:, 0])]
            # STAR's inner rows are 5 cm apart.
            assert np.quantile(np.linalg.norm(corners[:, None] - hits, axis=2).min(axis=1), 0.8) < 3
            page.dispatch_event("#next", "click")
        assert page.is_disabled("#next") and len(trace(page, "outline")["x"]) > 100
        page.select_option("#colour", "charge")
        assert len(trace(page, "hits")["x"]) == len(result.event(2).clusters)
        page.uncheck("#curves")
        assert trace(page, "tracks") is None


def test_a_name_stays_text_in_a_page_and_in_a_notebook(browser, reco, hits, tmp_path):
    name = "<script>alert(1)</script>$data&amp;"
    description = reco("detector", "star-tpc").stdout.replace('"star-tpc"', f'"{name}"')
    (tmp_path / "own.toml").write_text(description)
    shown = driftline.reconstruct(hits, tmp_path / "own.toml", 5).show(tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert page.inner_text("h1") == page.title() == name
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{shown._repr_html_()}', encoding="utf-8")
    with opened(browser, tmp_path / "cell.html") as page:
        assert page.frame_locator("iframe").locator("h1").inner_text() == name


def test_straws_and_an_empty_event(browser, reco, engine, hits, straws_file, tmp_path):
    reco("display", straws_file, "-o", tmp_path / "a.html", "--frame", 1)
    with opened(browser, tmp_path / "a.html") as page:
        assert page.inner_text("#event") == "event 1" and len(trace(page, "hits")["x"]) > 100
    engine.run(hits.head(0), 5).show(tmp_path / "b.html")
    with opened(browser, tmp_path / "b.html") as page:
        assert "0 tracks" in page.inner_text("#notes")


def test_too_many_hits_are_sampled(engine, hits, monkeypatch):
    monkeypatch.setattr("driftline._page.MOST_HITS", 300)
    assert "hits, the stiffest first" in engine.run(hits, 5).show().html


def test_the_monitor_names_a_fault_and_keeps_a_name_as_text(browser, reco, tmp_path):
    frames = tmp_path / "<b>run.h5"
    reco("simulate", "-o", frames, "--detector", "star-tpc", "--particles", 500, "--distortion", 3)
    reco("monitor", frames, "-o", tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        page.wait_for_selector(".plots .main-svg")
        assert page.inner_text("h1") == "<b>run.h5: star-tpc"
        assert "reco calibrate distortion" in page.inner_text(".finding")
        assert "seeds" in page.inner_text("table")
        assert page.locator(".plots .js-plotly-plot").count() > 12
