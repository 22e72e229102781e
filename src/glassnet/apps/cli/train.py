import json
import os
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from glassnet.apps.cli.diverging import suggesting_a_rate
from glassnet.apps.cli.options import DATA_HELP, force_option, json_option, option, transpose_option
from glassnet.apps.cli.output import check_free, next_free, say
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError
from glassnet.escaping import printable

if TYPE_CHECKING:
    from glassnet.data.augmentation import Augmentation
    from glassnet.model import Model, Record
    from glassnet.training.loop import Progress


def _batch_size(text: str) -> int | str:
    return "full" if text.lower() == "full" else int(text)


def _units(text: str) -> tuple[int, ...]:
    return () if text.lower() in ("", "none") else tuple(int(units) for units in text.split(","))


def _shares(text: str) -> tuple[float, ...]:
    return tuple(map(float, re.split("[/,:]", text)))


def _augmentation(text: str) -> Augmentation:
    from glassnet.data.augmentation import Augmentation

    amounts: dict[str, Any] = {}
    for part in [] if text == "none" else text.replace(" ", "").split(","):
        name, _, value = part.partition("=")
        amounts[name] = part == "flip" or float(value)
    return Augmentation(**amounts)


def _like(example: str, parse: Callable[[str], object]) -> Callable[[str], object]:
    def parsed(text: str) -> object:
        try:
            return parse(text)
        except ValueError, TypeError:
            raise ValueError(f"{text!r}. Write it like {example}") from None

    return parsed


class _NextFree(ExitStack):
    """A path that is taken only when a model is first saved, so that a killed run leaves no empty file."""

    def __init__(self, stem: str) -> None:
        super().__init__()
        self._stem = stem
        self.path: Path | None = None

    def __fspath__(self) -> str:
        self.path = self.path or self.enter_context(next_free(self._stem, ".safetensors"))
        return str(self.path)


@click.command(epilog=f"{DATA_HELP} By default it is sample, which comes with glassnet.")
@click.argument("data", required=False)
@option(
    "--recipe",
    "NAME",
    "softmax, sigmoid, mlp, lenet, fast, best, alexnet or transfer. Default: transfer for photos, else fast.",
)
@option("--out", "FILE", "The model file. Default: the next free name.")
@option("--resume", "FILE", "Finish a stopped run, or train a finished model further.")
@option("--seed", "N", "The same seed gives the same model. Default: 0.", int)
@transpose_option
@json_option
@force_option
@option("--epochs", "N", "Passes over the training examples.", float)
@option("--optimizer", "NAME", "sgd, momentum, adamw or muon.")
@option("--lr", "X", "The learning rate at its peak.", float)
@option("--momentum", "X", "From 0 up to 1.", float)
@option("--batch-size", "N|full", "Examples in each step.", _like("128, or full", _batch_size))
@option("--l2", "X", "The cost of squared weights.", float)
@option("--weight-decay", "X", "Shrinks the weights at each step, apart from the cost.", float)
@option("--smoothing", "X", "The share of each label that is spread over all classes.", float)
@option("--dropout", "X", "The share of the last layer's inputs that each step leaves out.", float)
@click.option("--plain", is_flag=True, help="Textbook gradient descent: one rate, and no regularisation.")
@option("--hidden", "N,N", "The units in each hidden dense layer, or 'none'.", _like("50,50", _units))
@option("--init", "NAME", "he, xavier, small, uniform, zeros, or a constant.")
@option("--schedule", "NAME", "constant or one-cycle.")
@option("--min-step-norm", "X", "Stop once a step is shorter than this.", float)
@option(
    "--patience", "N", "Stop after N epochs without a lower validation cost; keep the best weights.", float
)
@option(
    "--augment",
    "LIST",
    "Such as shift=0.1,rotate=10,scale=0.1,elastic=0.05,flip; or 'none'.",
    _like("shift=0.1,rotate=10,flip", _augmentation),
)
@option(
    "--split", "A/B/C", "How to divide data that is in one piece. Default: 80/20.", _like("60/20/20", _shares)
)
@option("--valid", "X", "The share of the training examples to validate on.", float)
@click.option("--refit/--no-refit", default=True, help="After scoring on our own split, train again on all.")
@click.option("--test-curve", is_flag=True, help="Score the test split into the history too.")
@option("--backbone", "NAME", "Frozen pretrained features: dinov2 or alexnet.")
@option("--weights", "FILE", "The backbone's weights, in place of a download.")
@option("--device", "NAME", "cpu (the default); numpy, with no compiler; or through PyTorch: cuda, mps...")
def command(
    data: str | None, out: Path | None, resume: Path | None, as_json: bool, force: bool, **options: Any
) -> None:
    """Train a classifier, score it and save it."""
    started = time.perf_counter()
    from glassnet.data import load_data
    from glassnet.data.dataset import SPLIT_NAMES
    from glassnet.model import load_model
    from glassnet.model.summary import training_in_words
    from glassnet.training import train
    from glassnet.training.ranks import is_first_rank
    from glassnet.training.run_state import is_unfinished

    options["augmentation"], transpose = options.pop("augment"), options.pop("transpose")
    earlier = load_model(resume) if resume else None
    if earlier and data is None and (source := earlier.record.data or "other data") != "sample":
        raise GlassnetError(
            f"{resume} was trained on {source}. Name the data: glassnet train DATA --resume ..."
        )
    if not is_first_rank():
        train(load_data(data or "sample", transpose=transpose), resume=earlier, **options)
        return
    if earlier and out is None and is_unfinished(earlier):
        out = resume
    if out:
        check_free(out, force or bool(resume and out.exists() and out.samefile(resume)))
    else:
        check_free(Path(f".{os.urandom(4).hex()}"), force=False)  # that this folder can be written to

    with progress_bar() as bar:

        def show(now: Progress) -> None:
            bar("Training", now.step, now.total, f"cost {now.cost:.3f}, {now.accuracy:.1%} right")

        dataset = load_data(data or "sample", transpose=transpose, verbose=True)
        name = (
            re.sub(r"\.(csv|tsv|txt|jsonl?|npz|mat)$", "", dataset.name, flags=re.IGNORECASE).lstrip(".-")
            or "model"
        )
        with _NextFree(name) as free, suggesting_a_rate(dataset, options | {"resume": resume}, bar):
            path = out or free
            try:
                model = train(dataset, resume=earlier, out=path, progress=show, **options)
            except KeyboardInterrupt:
                saved = out or free.path
                if saved and saved.exists() and saved.stat().st_size and is_unfinished(load_model(saved)):
                    say(f"Stopped. To go on, train on the same data with --resume {saved}")
                raise
    seconds, saved = time.perf_counter() - started, Path(path)
    if as_json:
        record = model.record
        accuracy = {name: record.scores[name].accuracy for name in SPLIT_NAMES if name in record.scores}
        result: dict[str, object] = {
            "model": str(saved),
            "recipe": record.recipe_name,
            "classes": model.classes,
        }
        result |= {"epochs": record["epochs"], "seconds": round(seconds, 3), "accuracy": accuracy}
        print(json.dumps(result))
        for line in [*training_in_words(record)[:1], *_notes(record)]:
            say(line)
    else:
        lines = [_headline(model, seconds), *training_in_words(model.record)]
        print(*map(printable, [*lines, *_notes(model.record), f"Saved {saved}"]), sep="\n")


def _headline(model: Model, seconds: float) -> str:
    record = model.record
    epochs = "" if record.features else f", {record['epochs']:g} epoch{'s' * (record['epochs'] != 1)}"
    what = f"{record.recipe_name} on {record.data}"
    return f"Trained {what}: {len(model.classes)} classes{epochs}, {seconds:.1f} s"


def _notes(record: Record) -> list[str]:
    notes = []
    if chosen := record.features:
        taps = ", ".join(f"{tap} {share:.0%}" for tap, share in chosen.taps.items())
        score = "" if chosen.accuracy is None else f" ({chosen.accuracy:.1%} right)"
        notes.append(f"Cross-validation{score} chose {chosen.backbone} at {chosen.size} pixels: {taps}.")
    if record.best_epoch:
        notes.append(
            f"It has the weights of epoch {record.best_epoch:.3g}, where the validation cost was lowest."
        )
    if any(record.offsets):
        notes.append("The classes are uneven, so the small ones were repeated, and the logits shifted.")
    if not record.calibrated_on:
        notes.append("Its confidence was not calibrated in this run: no unseen examples were set aside.")
    elif record.holdout and record.holdout.calibration:
        notes.append(f"{record.calibrated_on:,} training examples were set aside, for calibration.")
    if record.refitted:
        notes.append(f"The saved model was then trained again on all {record.refitted:,} examples.")
    return notes
