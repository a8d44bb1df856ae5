"""What only whole processes show: kills, signals, ranks, a full disk and a cap on memory."""

import argparse
import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import h5py

N_FRAMES = 12


def datasets(path: str) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: (
                found.update({name: item[()].tobytes()}) if isinstance(item, h5py.Dataset) else None
            )
        )
    return found


def finished() -> int:
    return len(list(Path("out.h5.parts").glob("[0-9]*.json")))


class Runs:
    def __init__(self, reco: str) -> None:
        self.reco = reco
        self.command = [reco, "run", "in.h5", "-o", "out.h5", "--compressed", "out.dlz"]
        self.expect(
            0,
            [reco, "simulate", "-o", "in.h5", "--frames", str(N_FRAMES), "--particles", "5", "--noise", "0"],
        )
        start = time.monotonic()
        self.expect(0, self.command)
        self.seconds = time.monotonic() - start
        self.size = os.path.getsize("out.h5")
        self.whole = self.take_outputs()

    @staticmethod
    def expect(status: int, command: list[str], limit: tuple[int, int] | None = None) -> str:
        cap = None if limit is None else lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=300)
        assert done.returncode == status, (command, done.returncode, done.stderr)
        return done.stderr

    @staticmethod
    def take_outputs() -> tuple[dict[str, bytes], bytes]:
        outputs = datasets("out.h5"), Path("out.dlz").read_bytes()
        for name in ("out.h5", "out.dlz"):
            os.remove(name)
        assert not list(Path().glob("out.*")), os.listdir()
        return outputs

    def resume(self) -> None:
        self.expect(0, [*self.command, "--resume"])
        assert self.take_outputs() == self.whole

    def kills(self, n: int) -> None:
        chance = random.Random(1)
        while n > 0:
            for _ in range(chance.randint(1, 3)):
                with subprocess.Popen([*self.command, "--resume"], stdout=subprocess.DEVNULL) as process:
                    time.sleep(chance.uniform(0, self.seconds))
                    process.kill()
                assert process.returncode in (0, -signal.SIGKILL)
                n -= process.returncode != 0
            self.resume()

    def signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            with subprocess.Popen(
                self.command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            ) as process:
                while finished() == 0 and process.poll() is None:
                    time.sleep(0.001)
                process.send_signal(number)
                message = process.communicate()[1]
            # On a busy machine the signal can come after the end.
            assert Path("out.dlz").exists() or (
                process.returncode == 128 + number and "for --resume" in message
            ), message
            self.resume()

    def signal_to_others(self) -> None:
        """A command that cannot resume leaves nothing behind."""
        with subprocess.Popen([self.reco, "simulate", "-o", "out.h5", "--frames", "1000"]) as process:
            while not list(Path().glob("out.*")) and process.poll() is None:
                time.sleep(0.001)
            process.terminate()
        assert process.returncode == -signal.SIGTERM and not list(Path().glob("out.*")), os.listdir()

    def full_disk(self) -> None:
        """First among the frames, then in the copy that a resumed run makes of them."""
        for part, options, kept in ((0.6, [], range(1, N_FRAMES)), (0.9, ["--resume"], [N_FRAMES])):
            message = self.expect(1, self.command + options, (resource.RLIMIT_FSIZE, int(part * self.size)))
            assert "File too large" in message and finished() in kept, message
        self.resume()

    def kill_ranks(self, mpirun: str) -> None:
        """While the first of them joins the frames that are finished."""
        telling = ["sh", "-c", 'echo $$ >>pids; exec "$@"', "sh"]
        with subprocess.Popen(
            [mpirun, "-n", "2", *telling, *self.command], stdout=subprocess.DEVNULL
        ) as process:
            while finished() < N_FRAMES // 2 and process.poll() is None:
                time.sleep(0.001)
            for pid in Path("pids").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
        self.expect(0, [mpirun, "-n", "3", *self.command, "--resume"])
        assert self.take_outputs() == self.whole

    def signal_ranks(self, mpirun: str) -> None:
        """mpirun passes SIGUSR1 on, and kills its ranks a second after it has passed SIGTERM on."""
        inputs = ["in.h5"] * 200
        for number in (signal.SIGUSR1, signal.SIGTERM):
            command = [mpirun, "-n", "2", self.reco, "run", *inputs, "-o", "out.h5", "--summary", "stop.json"]
            with subprocess.Popen([*command, "--force"], stderr=subprocess.DEVNULL) as process:
                while finished() == 0 and process.poll() is None:
                    time.sleep(0.001)
                process.send_signal(number)
            summary = json.loads(Path("stop.json").read_text())
            assert summary["exit_status"] == 128 + number and 0 < summary["finished"] <= finished(), summary
            os.remove("stop.json")
            shutil.rmtree("out.h5.parts")

    def wrapped_ranks(self, mpirun: str) -> None:
        """A script that does not exec is bound to its rank's one core, and must not pass for the launcher."""
        backends = []
        for wrapper in ([], ["sh", "-c", '"$@"; exit $?', "sh"]):
            self.expect(0, [mpirun, "-n", "2", *wrapper, *self.command, "--summary", "ranks.json", "--force"])
            assert self.take_outputs() == self.whole
            backends.append(json.loads(Path("ranks.json").read_text())["first_rank"]["backend"])
        assert backends[0] == backends[1], backends

    def ranks(self, mpirun: str) -> None:
        for n in (1, 2, 4):
            self.expect(0, [mpirun, "-n", str(n), *self.command])
            assert self.take_outputs() == self.whole
        self.kill_ranks(mpirun)
        self.signal_ranks(mpirun)
        self.wrapped_ranks(mpirun)
        Path("broken.h5").write_bytes(Path("in.h5").read_bytes()[:5000])
        command = [
            mpirun,
            "-n",
            "3",
            self.reco,
            "run",
            "in.h5",
            "broken.h5",
            "-o",
            "some.h5",
            "--summary",
            "some.json",
        ]
        assert self.expect(1, command).count("reco: broken.h5") == 1
        self.expect(3, [*command, "--resume", "--keep-going"])
        summary = json.loads(Path("some.json").read_text())
        assert (summary["ranks"], summary["finished"], len(summary["bad_frames"])) == (3, N_FRAMES, 1)

    def absurd_size(self, cap: bool) -> None:
        with h5py.File("in.h5", "a") as file:
            del file["frames/000000/digits/time"]
            file.create_dataset("frames/000000/digits/time", (3 * 10**9,), "u4", chunks=(64,))[0] = 1
        assert "claims 3000000000 entries" in self.expect(
            1, self.command, (resource.RLIMIT_AS, 2 << 30) if cap else None
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reco", type=os.path.abspath)
    parser.add_argument("--mpirun")
    parser.add_argument(
        "--few", action="store_true", help="for a build that starts slowly and maps much memory"
    )
    args = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    os.environ.update(PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe")  # As Open MPI 5 spells it.
    os.environ.update(
        OMPI_MCA_rmaps_base_oversubscribe="1", OMPI_MCA_btl="self,vader", OMPI_MCA_plm="isolated"
    )
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        runs = Runs(args.reco)
        runs.kills(2 if args.few else 50)
        runs.signals()
        runs.signal_to_others()
        runs.full_disk()
        if args.mpirun:
            os.environ["ASAN_OPTIONS"] = "detect_leaks=0"  # MPI keeps some memory to the end.
            runs.ranks(args.mpirun)
        runs.absurd_size(not args.few)


if __name__ == "__main__":
    main()
