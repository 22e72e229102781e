import json
import re
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from glassnet.apps.cli.output import DATA_HELP, Force, Json, check_free, next_free, printable, say
from glassnet.apps.cli.progress import progress_bar
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.data.augmentation import Augmentation
    from glassnet.model import Model
    from glassnet.training.loop import Progress

Value = TypeVar("Value")
_SPLITS = {"train": "Training", "valid": "Validation", "test": "Test"}


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def command(
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help=f"{DATA_HELP} Default: sample.")
    ] = None,
    recipe: Annotated[
        str | None,
        _option(
            "NAME",
            "softmax, sigmoid, mlp, lenet, fast, best, alexnet or transfer. "
            "Default: transfer for photos, fast for small pictures.",
        ),
    ] = None,
    out: Annotated[Path | None, _option("FILE", "The model file. Default: the next free name.")] = None,
    resume: Annotated[Path | None, _option("FILE", "Finish a stopped run, or train a model further.")] = None,
    seed: Annotated[int | None, _option("N", "The same seed gives the same model. Default: 0.")] = None,
    as_json: Json = False,
    force: Force = False,
    epochs: Annotated[float | None, _option("N", "Passes over the training examples.")] = None,
    optimizer: Annotated[str | None, _option("NAME", "sgd, momentum, adamw or muon.")] = None,
    lr: Annotated[float | None, _option("X", "The learning rate at its peak.")] = None,
    momentum: Annotated[float | None, _option("X", "From 0 up to 1.")] = None,
    batch_size: Annotated[str | None, _option("N|full", "Examples in each step.")] = None,
    l2: Annotated[float | None, _option("X", "The cost of squared weights.")] = None,
    weight_decay: Annotated[float | None, _option("X", "Shrinks the weights, apart from the cost.")] = None,
    hidden: Annotated[str | None, _option("N,N", "The units in each hidden dense layer, or 'none'.")] = None,
    init: Annotated[str | None, _option("NAME", "he, xavier, small, uniform, zeros, or a constant.")] = None,
    schedule: Annotated[str | None, _option("NAME", "constant or one-cycle.")] = None,
    min_step_norm: Annotated[float | None, _option("X", "Stop once a step is shorter than this.")] = None,
    augment: Annotated[
        str | None, _option("LIST", "Such as shift=0.1,rotate=10,scale=0.1,elastic=0.05,flip; or 'none'.")
    ] = None,
    split: Annotated[
        str | None, _option("A/B/C", "Divide data in one piece, as 60/20/20. Default: 80/20.")
    ] = None,
    valid: Annotated[float | None, _option("X", "The share of training examples to validate on.")] = None,
    refit: Annotated[bool, typer.Option(help="After scoring on our own split, train again on all.")] = True,
    test_curve: Annotated[
        bool, typer.Option("--test-curve", help="Score the test split as it trains.")
    ] = False,
    backbone: Annotated[str | None, _option("NAME", "Frozen features: dinov2 or alexnet.")] = None,
    weights: Annotated[
        Path | None, _option("FILE", "The backbone's weights, in place of a download.")
    ] = None,
    device: Annotated[str | None, _option("NAME", "Where to train. Default: cpu.")] = None,
) -> None:
    """Train a classifier, score it and save it."""
    started = time.perf_counter()
    from glassnet.data import load_data
    from glassnet.model import load_model
    from glassnet.training import train
    from glassnet.training.course import is_unfinished

    options: dict[str, Any] = {
        "epochs": epochs,
        "optimizer": optimizer,
        "lr": lr,
        "momentum": momentum,
        "l2": l2,
        "weight_decay": weight_decay,
        "init": init,
        "schedule": schedule,
        "min_step_norm": min_step_norm,
        "batch_size": _parsed(
            "--batch-size", batch_size, lambda text: text if text == "full" else int(text), "128"
        ),
        "hidden": _parsed("--hidden", hidden, _units, "50,50"),
        "augmentation": _parsed("--augment", augment, _augmentation, "shift=0.1,rotate=10,flip"),
        "split": _parsed(
            "--split", split, lambda text: tuple(map(float, re.split("[/,:]", text))), "60/20/20"
        ),
        "valid": valid,
        "refit": refit,
        "test_curve": test_curve,
        "backbone": backbone,
        "weights": weights,
        "device": device,
    }
    earlier = load_model(resume) if resume else None
    if earlier and data is None and (source := earlier.record.get("data", "other data")) != "sample":
        raise GlassnetError(
            f"{resume} was trained on {source}. Name the data: glassnet train DATA --resume ..."
        )
    if earlier and out is None and is_unfinished(earlier):
        out = resume
    if out:
        check_free(out, force or bool(resume and out.exists() and out.samefile(resume)))

    with progress_bar() as bar:

        def show(now: "Progress") -> None:
            bar("Training", now.step, now.total, f"cost {now.cost:.3f}, {now.accuracy:.1%} right")

        dataset = load_data(data or "sample")
        name = (
            re.sub(r"\.(csv|tsv|txt|npz|mat)$", "", dataset.name, flags=re.IGNORECASE).lstrip(".-") or "model"
        )
        with nullcontext(out) if out else next_free(name, ".safetensors") as path:
            try:
                model = train(dataset, recipe, seed=seed, resume=earlier, out=path, progress=show, **options)
            except KeyboardInterrupt:
                if path.exists() and path.stat().st_size and is_unfinished(load_model(path)):
                    say(f"Stopped. To go on, train on the same data with --resume {path}")
                raise
    seconds = time.perf_counter() - started
    if as_json:
        record = model.record
        accuracy = {name: record["accuracy"][name] for name in _SPLITS if name in record["accuracy"]}
        result = {"model": str(path), "recipe": record["recipe"]["name"], "classes": model.classes}
        result |= {"epochs": record["epochs"], "seconds": round(seconds, 3), "accuracy": accuracy}
        print(json.dumps(result))
        for line in _notes(model.record):
            say(line)
    else:
        print(*map(printable, [*_summary(model, seconds), *_notes(model.record), f"Saved {path}"]), sep="\n")


def _summary(model: "Model", seconds: float) -> list[str]:
    from glassnet.model.evaluation import accuracy_in_words

    record = model.record
    epochs = "" if "features" in record else f", {record['epochs']:g} epoch{'s' * (record['epochs'] != 1)}"
    what = f"{record['recipe']['name']} on {record['data']}"
    lines = [f"Trained {what}: {len(model.classes)} classes{epochs}, {seconds:.1f} s"]
    for name in (name for name in _SPLITS if name in record["accuracy"]):
        accuracy, about = record["accuracy"][name], record["scored"][name]
        if name == "train":
            score = f"{accuracy:.1%} on {about['count']:,} examples that it learned from"
        else:
            which = "that were set aside" if about["set_aside"] else f"in the {name} split"
            score = f"{accuracy_in_words(accuracy, about['count'])} {which}"
        lines.append(f"{_SPLITS[name] + ' accuracy':<20}{score}")
    return lines


def _notes(record: dict[str, Any]) -> list[str]:
    notes = []
    if chosen := record.get("features"):
        taps = ", ".join(f"{tap} {share:.0%}" for tap, share in chosen["taps"].items())
        score = "" if chosen["accuracy"] is None else f" ({chosen['accuracy']:.1%} right)"
        notes.append(
            f"Cross-validation{score} chose {chosen['backbone']} at {chosen['size']} pixels: {taps}."
        )
    if count := record.get("refitted"):
        notes.append(
            f"The saved model was then trained again on all {count:,} examples, with none set aside."
        )
    return notes


def _parsed(option: str, text: str | None, parse: Callable[[str], Value], example: str) -> Value | None:
    try:
        return None if text is None else parse(text.strip().lower())
    except (ValueError, TypeError):
        raise GlassnetError(f"{option} cannot be {text!r}. Write it like {option} {example}") from None


def _units(text: str) -> tuple[int, ...]:
    return () if text in ("", "none") else tuple(int(units) for units in text.split(","))


def _augmentation(text: str) -> "Augmentation":
    from glassnet.data.augmentation import Augmentation

    amounts: dict[str, Any] = {}
    for part in [] if text == "none" else text.replace(" ", "").split(","):
        name, _, value = part.partition("=")
        amounts[name] = part == "flip" or float(value)
    return Augmentation(**amounts)
