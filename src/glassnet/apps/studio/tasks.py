"""What the jobs do: train, write a report, and teach the reader."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from glassnet.apps.studio.images import inline
from glassnet.apps.studio.jobs import Line
from glassnet.apps.studio.project import Project, write_json
from glassnet.data import load_data
from glassnet.errors import GlassnetError
from glassnet.explain import weight_pictures, write_report
from glassnet.model import Model, load_model
from glassnet.reader.training.teaching import teach
from glassnet.training import train
from glassnet.training.defaults import choose_recipe
from glassnet.training.loop import Diverged, Progress

_VALID = 0.1


def weights_of(model: Model) -> dict[str, Any] | None:
    try:
        view = weight_pictures(model)
    except GlassnetError:
        return None
    return {"kind": view.kind, "classes": view.classes, "tiles": list(map(inline, view.tiles()))}


def train_run(line: Line, source: str, path: Path, about: dict[str, Any]) -> None:
    """Trains into `path`, or finishes the run that is there. Its JSON file gets `about`, which is what was
    asked for, and whatever else the model cannot hold."""

    def report(now: Progress) -> bool:
        if line.is_due():
            model = now.model()
            is_refit = bool(model.record.refitted)
            curves = {} if is_refit else {"history": model.record.history}
            what = "Training again, on all the examples" if is_refit else "Training"
            line.tell(what=what, done=now.step, total=now.total, weights=weights_of(model), **curves)
        return line.must_stop()

    options = about["options"]
    try:
        line.tell(what="Loading the data")
        data = load_data(source)
        if path.exists():
            options = {"resume": path}
        elif (
            not data.valid
            and not choose_recipe(options.get("recipe"), data.train, False, False).cross_validate
        ):
            options = options | {"valid": _VALID}  # for a curve that shows learning by heart
        train(data, out=path, progress=report, **options)
    except GlassnetError as error:
        about |= {"error": str(error), "history": error.history if isinstance(error, Diverged) else []}
    finally:
        write_json(path.with_suffix(".json"), about | {"notes": line.notes})


def report_run(line: Line, source: str, path: Path) -> None:
    write_report(
        load_model(path), load_data(source), path.with_suffix(".html"), title=path.stem, progress=line.step
    )


def teach_reader(line: Line, project: Project) -> None:
    """Always starts from the shipped reader, which has seen none of the pictures that are set aside."""

    def report(now: Progress) -> None:
        line.step("Teaching", now.step, now.total)

    taught = teach(project.root / "corrections", progress=report)
    is_kept = taught.after.right >= taught.before.right
    if is_kept:
        project.discard(project.taught_reader)
        taught.model.save(project.taught_reader)
    scores = {"before": asdict(taught.before), "after": asdict(taught.after)}
    write_json(
        project.root / "teaching.json", scores | {"learned_from": taught.learned_from, "kept": is_kept}
    )
