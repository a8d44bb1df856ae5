"""Files that other programs write, pipes, and outputs that fail: what needs h5py or a whole process."""

import gzip
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import h5py
import numpy as np

RECO, LATE_QUOTA = (os.path.abspath(path) for path in sys.argv[1:3])
ADC = "frames/000000/digits/adc"


def reco(*arguments: str, **options: Any) -> subprocess.CompletedProcess[bytes]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options}
    return subprocess.run([RECO, *arguments], **options)


def tracks(*arguments: str, **options: Any) -> str:
    done = reco("run", *arguments, "-o", "tracks.csv", "--force", "--no-sync", **options)
    assert done.returncode == 0, done.stderr
    return Path("tracks.csv").read_text()


def calibration() -> h5py.File:
    file = h5py.File("maps.h5", "w")
    file.attrs.update(format="driftline-calibration", version=1)
    return file


def without_adc() -> tuple[h5py.File, Any]:
    file = h5py.File(shutil.copy("in.h5", "other.h5"), "r+")
    values = file[ADC][()]
    del file[ADC]
    return file, values


class Files(unittest.TestCase):
    clean: str

    @classmethod
    def setUpClass(cls) -> None:
        os.chdir(cls.enterClassContext(tempfile.TemporaryDirectory()))
        os.mkdir("scratch")
        os.environ.update(OMP_NUM_THREADS="1", TMPDIR=os.path.abspath("scratch"))
        assert reco("simulate", "-o", "in.h5", "--particles", "3", "--noise", "0").returncode == 0
        cls.clean = tracks("in.h5")
        assert cls.clean.count("\n") > 1

    def tearDown(self) -> None:
        self.assertEqual(os.listdir("scratch"), [])

    def refused(self, cause: str, *arguments: str, **options: Any) -> None:
        done = reco(*arguments, **options)
        self.assertEqual(done.returncode, 1, (arguments, done.stderr))
        self.assertIn(cause, done.stderr.decode())

    def test_pipes_and_gzip(self) -> None:
        packed = gzip.compress(Path("in.h5").read_bytes())
        Path("in.h5.gz").write_bytes(packed)
        self.assertEqual(tracks("in.h5.gz"), self.clean)
        self.assertEqual(tracks("-", input=packed), self.clean)
        self.assertEqual(tracks("/dev/stdin", input=Path("in.h5").read_bytes()), self.clean)
        description = reco("detector", "alice-run3").stdout
        self.assertEqual(tracks("in.h5", "--detector", "/dev/stdin", input=description), self.clean)
        self.refused("gzip data are cut short", "info", "-", input=packed[:-9])

    def test_numbers_of_any_type(self) -> None:
        for kind in (">f8", ">f4", ">i8"):
            file, values = without_adc()
            with file:
                file[ADC] = values.astype(kind)
            self.assertEqual(tracks("other.h5"), self.clean)
        file, values = without_adc()
        with file:
            file[ADC] = (values + 0.5).astype(">f8")
        self.refused("is not an unsigned 16-bit integer", "run", "other.h5", "-o", "out.csv")

    def test_missing_filter_is_named(self) -> None:
        file, values = without_adc()
        with file:
            file.create_dataset(ADC, data=values * 0 + 40, compression="lzf")
        no_plugins = {**os.environ, "HDF5_PLUGIN_PRELOAD": "::"}
        self.refused("the filter lzf", "run", "other.h5", "-o", "out.csv", env=no_plugins)

    def test_virtual_dataset_needs_its_source(self) -> None:
        file, values = without_adc()
        with file:
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource(shutil.copy("in.h5", "source.h5"), ADC, values.shape)
            file.create_virtual_dataset(ADC, layout)
        self.assertEqual(tracks("other.h5"), self.clean)
        os.remove("source.h5")
        self.refused("takes its values from source.h5", "run", "other.h5", "-o", "out.csv")

    def test_fill_value(self) -> None:
        with calibration() as file:
            file.create_dataset("gain", (36, 152, 138), "f4", fillvalue=1, chunks=(1, 1, 138))
        self.assertEqual(tracks("in.h5", "--calibration", "maps.h5"), self.clean)

    def test_unused_names_in_a_calibration(self) -> None:
        with calibration() as file:
            file.attrs.update(TimeOffset=3, author="someone")
            file.create_group("drift").attrs.update(cm_per_time_bin=0.515, timeoffset=3)
        warnings = reco("run", "in.h5", "-o", "tracks.csv", "--force", "--calibration", "maps.h5").stderr
        self.assertIn(b"TimeOffset is not used; its place is drift/time_offset", warnings)
        self.assertIn(b"drift/timeoffset is not used", warnings)
        self.assertNotIn(b"author", warnings)
        calibration().close()
        warnings = reco("run", "in.h5", "-o", "tracks.csv", "--force", "--calibration", "maps.h5").stderr
        self.assertIn(b"it has none of the parts", warnings)

    def test_stray_digit(self) -> None:
        with h5py.File(shutil.copy("in.h5", "other.h5"), "r+") as file:
            file["frames/000000/digits/row"][5] = 200
        self.refused("is past the last row", "run", "other.h5", "-o", "out.csv")
        done = reco("run", "other.h5", "-o", "tracks.csv", "--force", "--drop-strays")
        self.assertIn(b"1 stray dropped, the first being digit 5", done.stderr)

    def test_truth_of_other_events(self) -> None:
        reco("simulate", "-o", "other.h5", "--force", "--particles", "3", "--seed", "2")
        reco("run", "other.h5", "-o", "result.h5", "--force")
        self.assertEqual(reco("qa", "other.h5", "result.h5").returncode, 0)
        self.refused("made from other events", "qa", "in.h5", "result.h5")

    def test_frames_by_number_and_in_linear_traffic(self) -> None:
        def bytes_read(*arguments: str) -> int:
            before = int(Path("/proc/self/io").read_text().split()[1])
            tracks(*arguments)
            return int(Path("/proc/self/io").read_text().split()[1]) - before

        with h5py.File(shutil.copy("in.h5", "other.h5"), "r+") as file:
            frames = file["frames"]
            for number in range(980_000, 1_020_000):
                frames.id.links.create_hard(b"%d" % number, frames.id, b"000000")
        few = bytes_read("other.h5", "--frames", "19999:20001")
        more = bytes_read("other.h5", "--frames", "19999:20011")
        events = np.loadtxt("tracks.csv", int, delimiter=",", skiprows=1, usecols=0)
        self.assertEqual(list(dict.fromkeys(events)), list(range(999_998, 1_000_010)))
        self.assertLess((more - few) / 10, 2 * os.path.getsize("in.h5"))
        self.assertLess(few, 3 * os.path.getsize("other.h5") + bytes_read("in.h5"))

    def test_full_standard_output(self) -> None:
        for command in (["settings"], ["--help"], ["info", "in.h5"]):
            with open("/dev/full", "w") as full:
                self.refused("cannot write to standard output", *command, stdout=full)

    def test_failed_output_never_has_its_name(self) -> None:
        def small_files() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        preloaded = {"LD_PRELOAD": LATE_QUOTA, "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
        for *command, output in (
            ["run", "in.h5", "-o", "failed.h5"],
            ["run", "in.h5", "-o", "failed.csv"],
            ["compress", "in.h5", "-o", "failed.dlz"],
            ["convert", "in.h5", "-o", "failed.h5"],
            ["convert", "in.h5", "--to", "row12", "-o", "failed.raw"],
            ["convert", "in.h5", "--to", "o2-dump", "-o", "failed"],
            ["convert", "in.h5", "--to", "training", "-o", "failed.h5"],
        ):
            # A run's own notes have the output's name in their paths too.
            name = ".frames" if command[0] != "convert" else "failed"
            for call in ("close", "fsync"):
                failing = {**os.environ, **preloaded, "FAILING_CALL": call, "FAILING_NAME": name}
                self.refused("quota", *command, output, "--force", env=failing)
                self.assertEqual([path for path in Path().glob("failed*") if path.suffix != ".parts"], [])
            self.refused("too large", *command, output, "--force", preexec_fn=small_files, env=self.quiet())
            self.assertEqual(list(Path().glob("failed*")), [])
        self.assertEqual(reco(*command, output, "--no-sync", env=failing).returncode, 0)

    @staticmethod
    def quiet() -> dict[str, str]:
        """HDF5 cannot free a file that it could not close."""
        return {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}

    def test_tasks_without_pmi(self) -> None:
        slurm = {**os.environ, "SLURM_STEP_NUM_TASKS": "4"}
        done = reco("run", "in.h5", "-o", "tracks.csv", "--force", env=slurm)
        self.assertIn(b"4 tasks without PMI", done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
