"""The papers' comparisons at a size that fits a small CPU. docs/papers.md has the findings.

DATA holds train/ and test/, each with sidd/ (a folder of pairs for each phone) and poled/, and train/photos/.
Runs are kept in the output folder and resume.
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from unveil.calibration.display.pairs import calibrate_display
from unveil.calibration.profile_file import write_profile
from unveil.cli.console import print_table
from unveil.data.pairs import find_pairs
from unveil.models import load_model
from unveil.nets.base import Denoiser
from unveil.nets.build import build
from unveil.nets.config import DAGFConfig, KPCNConfig
from unveil.nets.kpcn import RobustKPCN
from unveil.options import Options
from unveil.runtime import Processor
from unveil.scoring.evaluate import evaluate
from unveil.training.loop import train
from unveil.training.losses.pixel import mape, psnr
from unveil.training.optimisers import learning_rate, make_optimisers
from unveil.training.recipe_file import load_recipe

# Adam at the papers' rates learns next to nothing in a few hundred steps.
QUICK = {"optimiser": "muon", "rate": 3e-3, "schedule": "linear", "warmup": 20, "clip": 1, "validation": 0}
GENERALISER = {"width": 16, "blocks": 2, "kernel": 5}


def fit(options, name, recipe, *changes):
    return train(load_recipe(recipe, changes), options.output / name, data=options.data)


def report(options, folder, models):
    processors = {name: Processor(Options(load_model(path).card.task, path)) for name, path in models.items()}
    result = evaluate(find_pairs(options.data / "test" / folder), processors)
    rows = [
        [name, *(f"{result.mean(name, one)['psnr']:.2f}" for one in result.cameras)] for name in result.scores
    ]
    print_table([["PSNR", *result.cameras], *rows])


def table1(options):
    """Robust KPCN's Table 1, and three comparisons that it lacks."""
    cameras = ["G4", "GP", "IP", "N6", "S6"]
    unet = {"kind": "unet", "widths": [16, 32], "encoder": [1, 1], "decoder": [0]}
    training = QUICK | {
        "steps": options.steps,
        "batch": 8,
        "crop": 48,
        "data": {"sidd": {"path": "train/sidd"}},
    }

    def alone(name, network, steps=options.steps, **sidd):
        changes = {"network": network, "training": {"steps": steps, "data": {"sidd": sidd}}}
        return fit(options, name, "paper/blind-unet", {"training": training}, changes)

    def generaliser(name, seen, likeness=True):
        network = GENERALISER | {"specialists": [unet] * len(seen), "likeness": likeness}
        stages = dict.fromkeys(cameras, False)
        for index, camera in enumerate(seen):
            start = str(models[f"U-Net {camera}"])
            stages[camera] = {"specialist": index, "start_from": start, "steps": 0}
        stages["generaliser"] = {"steps": options.steps, "data": {"sidd": {"cameras": seen}}}
        shared = {key: value for key, value in training.items() if key != "steps"}
        return fit(options, name, "paper/kpcn", {"network": network, "training": shared, "stages": stages})

    models = {f"U-Net {camera}": alone(camera, unet, cameras=[camera]) for camera in cameras}
    models["U-Net-B"] = alone("blind", unet)
    models["Robust KPCN"] = generaliser("robust", cameras)
    models["Robust KPCN, without likeness"] = generaliser("plain", cameras, likeness=False)
    wide = unet | {"widths": [48, 96]}  # about the multiply-adds of the whole Robust KPCN
    models["Blind, equal cost, all data"] = alone("equal", wide, 2 * options.steps, share=[0, 1])
    models["KPCN, no features"] = generaliser("featureless", [])
    models["Robust KPCN, never saw S6"] = generaliser("unseen", cameras[:-1])
    report(options, "sidd", models)


def control(options):
    """A small `robust` against a blind network with as many steps. Score both with benchmarks/quality.py."""
    unet = {"widths": [24, 48, 64], "encoder": [0, 1, 2], "decoder": [1, 0], "heads": 3}
    last = options.steps // 10

    def trunk(name, steps):
        stage = {"steps": steps, "start_from": None, "rate": 2e-3, "repeats": 2}
        return fit(options, name, name, {"network": unet, "stages": {"measured": stage}})

    stages = {
        "specialists": {"start_from": str(trunk("trunk", options.steps - last)), "steps": 0},
        "generaliser": {"steps": last},
        **dict.fromkeys(["delicate", "levels", "finish", "taught"], False),
    }
    network = {"specialists": [unet | {"kind": "unet", "measures": True}]}
    print(fit(options, "measuring", "robust", {"network": network, "int8": False, "stages": stages}))
    print(trunk("blind", options.steps))


class Oracle(Denoiser):
    """A specialist that is handed the clean picture."""

    stride, clean = 1, None

    def corrections(self, image, noise=None):
        return self.clean - image


def oracle(options):
    """A generaliser that has learnt must beat every real specialist once its feature is the clean picture."""
    sets = {
        part: [
            torch.stack(
                [torch.from_numpy(side.unit()).permute(2, 0, 1) for side in (one.degraded, one.clean)]
            )
            for one in find_pairs(options.data / part / "sidd")
        ]
        for part in ("train", "test")
    }
    stage = load_recipe("paper/kpcn", [{"training": QUICK}]).stages["generaliser"]
    for likeness in (False, True):
        torch.manual_seed(0)
        network = RobustKPCN(KPCNConfig(**GENERALISER, likeness=likeness), [specialist := Oracle()])
        optimisers = make_optimisers(list(network.parameters()), stage)
        for step in range(options.steps):
            picks = zip(torch.randint(len(sets["train"]), (8,)), *torch.randint(208, (2, 8)), strict=True)
            crops = [sets["train"][n][..., y : y + 48, x : x + 48] for n, y, x in picks]
            noisy, specialist.clean = torch.stack(crops, 1)
            network.zero_grad()
            mape(network(noisy), specialist.clean).backward()
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate(stage, step, step / options.steps)
                optimiser.step()
        scores = []
        for noisy, specialist.clean in (pair[:, None] for pair in sets["test"]):
            scores.append(psnr(network(noisy).detach(), specialist.clean))
        print(f"Handed the clean picture, with{'out' * (not likeness)} likeness: {np.mean(scores):.2f} dB")


def dagf(options):
    """The guided filter (Table 3) and pre-training (Table 1). Each step sees equally many pixels."""
    small = {"network": {"width": 16, "groups": 2, "blocks": 1}}
    real = {"real": {"data": {"real": {"path": "train/poled"}}}}
    training = QUICK | {"steps": options.steps, "batch": 1, "crop": [128, 256], "flip": 0}
    shared = small | {"training": training, "stages": real}
    own = {"no-guided-filter": {"network": {"patch": training["crop"]}}}
    models = {
        name: fit(options, name, f"ablations/{name}", shared, own.get(name, {}))
        for name in ("no-guided-filter", "guide-1x1", "base")
    }
    profile = options.output / "poled.profile"
    if not profile.exists():
        write_profile(calibrate_display(find_pairs(options.data / "train/poled")).profile, profile)
    simulated = {"kind": "profile", "profile": str(profile), "photos": ["train/photos"], "megapixels": 20}
    pretrain = {"stages": {"pretrain": {"data": {"simulated": simulated}}}}
    models["base, pre-trained"] = fit(options, "pretrained", "paper/dagf", shared, pretrain)
    report(options, "poled", models)


def memory(options):
    """Figure 7: the memory of one training step of the published network, in float32."""
    rows = [["GB", "with the guided filter", "LRNet alone"]]
    for height in (64, 128, 256):
        steps = ([sys.executable, __file__, "step", guide, str(height)] for guide in ("atrous", "none"))
        rows.append(
            [f"{height}x{2 * height}", *(subprocess.check_output(one, text=True).strip() for one in steps)]
        )
    print_table(rows)


def step(guide, height):
    network = build(DAGFConfig(guide=guide))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    network(torch.rand(1, 3, height, 2 * height)).mean().backward()
    print(f"{(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["step"]:
        sys.exit(step(sys.argv[2], int(sys.argv[3])))
    experiments = {one.__name__: one for one in (table1, control, oracle, dagf, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=lambda path: Path(path).absolute(), default="runs")
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()
    experiments[options.experiment](options)
