#!/usr/bin/env python3
"""Train a network for the neural cluster finder on files from `reco convert --to training`."""

import argparse
import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import h5py
import torch
from torch import Tensor, nn
from torch.nn import functional

# Pad, time, their widths and the charge: how much an error in each counts.
WEIGHTS = (1.0, 1.0, 0.5, 0.5, 0.5)
# A tracker minds a lost cluster more than a false one. These multiply the odds of none, one and two.
COSTS = (1 / 9, 1.0, 4.0)
TABLES = ("inputs", "count", "one", "two")


class Finder(nn.Module):
    """The classifier and both regressors share their hidden layers."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            *(part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU()))
        )
        self.heads = nn.ModuleList(nn.Linear(widths[-1], n) for n in (3, len(WEIGHTS), 2 * len(WEIGHTS)))

    def forward(self, windows: Tensor) -> tuple[Tensor, ...]:
        hidden = self.hidden(windows)
        return tuple(head(hidden) for head in self.heads)


def read_peaks(paths: list[Path]) -> list[Tensor]:
    """The tables of all frames, in half precision to save memory."""
    parts: dict[str, list[Tensor]] = {name: [] for name in TABLES}
    for path in paths:
        with h5py.File(path) as file:
            if file.attrs.get("format") not in ("driftline-training", b"driftline-training"):
                sys.exit(f"{path}: it is not from 'reco convert --to training'")
            for frame in file["frames"].values():
                for name in TABLES:
                    parts[name].append(torch.from_numpy(frame[name][()]).half())
    if len({part.shape[1] for part in parts["inputs"]}) != 1:
        sys.exit("the files must have peaks, and the same neural.window and neural.layout")
    return [torch.cat(parts.pop(name)) for name in TABLES]


def losses(model: Finder, peaks: list[Tensor]) -> Tensor:
    """Of the classifier and of each regressor, which answers only for the peaks of its class."""
    windows, count, one, two = (table.float() for table in peaks)
    classes, as_one, as_two = model(windows)
    weights = torch.tensor(WEIGHTS, device=windows.device)

    def miss(answer: Tensor, truth: Tensor, n: int) -> Tensor:
        errors = functional.smooth_l1_loss(answer, truth, reduction="none", beta=0.03)
        return ((errors @ weights.repeat_interleave(n)) * (count == n)).mean()

    return torch.stack(
        [functional.cross_entropy(classes, count.long()), miss(as_one, one, 1), miss(as_two, two, 2)]
    )


def train(model: Finder, peaks: list[Tensor], epochs: int, batch: int) -> None:
    order = torch.randperm(len(peaks[0]), device=peaks[0].device)
    held_back, used = order.tensor_split([len(order) // 50 + 1])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, epochs * len(used.split(batch)), pct_start=0.1
    )
    for epoch in range(epochs):
        for chosen in used[torch.randperm(len(used), device=used.device)].split(batch):
            optimiser.zero_grad()
            losses(model, [table[chosen] for table in peaks]).sum().backward()
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            classes, one, two = losses(model, [table[held_back] for table in peaks]).tolist()
        print(
            f"epoch {epoch + 1}, on peaks held back: classes {classes:.4f}, one {one:.4f}, two {two:.4f}",
            flush=True,
        )


def export(model: Finder, n_inputs: int, path: Path) -> None:
    with torch.no_grad():
        model.heads[0].bias += torch.tensor(COSTS, device=model.heads[0].bias.device).log()
    torch.onnx.export(
        model.cpu().eval(),
        (torch.zeros(2, n_inputs),),
        path,
        input_names=["windows"],
        output_names=["classes", "one", "two"],
        dynamic_axes={name: {0: "peaks"} for name in ("windows", "classes", "one", "two")},
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument(
        "--hidden", type=int, nargs="+", default=[96, 64, 48], help="the hidden layers' widths"
    )
    parser.add_argument("--epochs", type=int, default=8, help="passes over the peaks")
    parser.add_argument("--batch", type=int, default=8192, help="peaks in a step")
    parser.add_argument("--seed", type=int, default=1, help="of the first weights and the order")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        peaks = [table.to(device) for table in read_peaks(args.files)]
    except OSError as error:
        sys.exit(str(error))
    n_inputs = peaks[0].shape[1]
    print(f"{len(peaks[0])} peaks; with no cluster, one and two: {peaks[1].long().bincount().tolist()}")
    model = Finder([n_inputs, *args.hidden]).to(device)
    train(model, peaks, args.epochs, args.batch)
    # The model gets its name only when it is whole.
    with tempfile.TemporaryDirectory(dir=args.output.parent) as folder:
        unfinished = Path(folder) / args.output.name
        export(model, n_inputs, unfinished)
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())
        unfinished.replace(args.output)


if __name__ == "__main__":
    main()
