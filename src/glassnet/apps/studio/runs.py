"""The Train tab's runs. Each is NAME.safetensors in runs/, with what was asked for in NAME.json."""

import functools
import itertools
import threading
import time
from pathlib import Path
from typing import Any

from glassnet.apps.studio import tasks
from glassnet.apps.studio.inspection import kept_model
from glassnet.apps.studio.jobs import Job
from glassnet.apps.studio.project import Missing, Project, plain_stem, read_json, write_json
from glassnet.errors import GlassnetError
from glassnet.model import load_model
from glassnet.training.defaults import NAMED
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import is_unfinished

_NUMBERS = ("lr", "momentum", "epochs")
_SUFFIXES = (".safetensors", ".json", ".html", ".onnx")


class Runs:
    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, threading.Lock()
        self.jobs: dict[str, Job] = {}  # the latest of each run: its training or its report
        self._exported: dict[Path, int] = {}  # when the model that each ONNX file holds was written

    def names(self) -> list[str]:
        paths = self._project.entries("runs")
        return list(dict.fromkeys(path.stem for path in paths if path.suffix in _SUFFIXES[:2]))

    def path(self, name: str) -> Path:
        """Where the run's model is, or will be."""
        if name not in self.names():
            raise Missing(f"There is no run {name}. Reload the page.")
        return self._project.root / "runs" / f"{name}.safetensors"

    def model_file(self, name: str) -> Path:
        if self._is_training(name):
            raise GlassnetError(f"{name} is still training. Wait, or stop it.")
        return self._project.find("runs", f"{name}.safetensors")

    def listing(self) -> list[dict[str, Any]]:
        """The oldest first. Models that the command line put there are among them."""
        return sorted(map(self._described, self.names()), key=lambda run: run["started"])

    def weights(self, name: str) -> dict[str, Any] | None:
        if self._is_training(name):
            return self.jobs[name].state.get("weights")
        return tasks.weights_of(kept_model(self.path(name))) if self.path(name).exists() else None

    def onnx_file(self, name: str) -> Path:
        """It is written only if it is out of date, since an earlier download may still hold it open."""
        path = self.model_file(name)
        exported = path.with_suffix(".onnx")
        with self._lock:
            if not exported.exists() or self._exported.get(exported) != path.stat().st_mtime_ns:
                kept_model(path).export(exported)
                self._exported[exported] = path.stat().st_mtime_ns
        return exported

    def start(self, asked: Any) -> str:
        options = _checked_options(asked)
        source = self._source(asked.get("data"))
        with self._lock:
            self._require_no_training()
            stem = f"{plain_stem(Path(source).name)}-{options.get('recipe', 'auto')}"
            taken = {path.stem.casefold() for path in self._project.entries("runs")}
            name = next(name for n in itertools.count(1) if (name := f"{stem}-{n}").casefold() not in taken)
            path = self._project.root / "runs" / f"{name}.safetensors"
            self._train(path, source, {"data": asked["data"], "options": options, "started": time.time()})
        return name

    def resume(self, name: str) -> None:
        """A run that was stopped before it had a model starts again, with the features that it had found."""
        with self._lock:
            self._require_no_training()
            self._require_idle(name)
            path, run = self.path(name), self._described(name)
            if run["has_model"] and not run["is_unfinished"]:
                raise GlassnetError(f"{name} has finished already. Reload the page.")
            source = self._source(run["data"])
            self._project.discard(path.with_suffix(".html"), path.with_suffix(".onnx"))
            self._train(path, source, {key: run[key] for key in ("data", "options", "started")})

    def write_report(self, name: str) -> None:
        with self._lock:
            self._require_idle(name)
            source = self._source(self._described(name)["data"])
            self.jobs[name] = Job(tasks.report_run, source, self.model_file(name), kind="report")

    def stop(self, name: str) -> None:
        if job := self.jobs.get(name):
            job.stop()

    def remove(self, name: str) -> None:
        with self._lock:
            self._require_idle(name)
            self._project.discard(*map(self.path(name).with_suffix, _SUFFIXES))
            self.jobs.pop(name, None)

    def _train(self, path: Path, source: str, about: dict[str, Any]) -> None:
        write_json(path.with_suffix(".json"), about)
        self.jobs[path.stem] = Job(tasks.train_run, source, path, about, kind="train", about=about)

    def _described(self, name: str) -> dict[str, Any]:
        # The job's state is read first: if it has ended by then, its files are complete.
        idle: dict[str, Any] = {"running": False, "error": None}
        job = self.jobs[name].state if name in self.jobs else idle
        path = self._project.root / "runs" / f"{name}.safetensors"
        run: dict[str, Any] = {
            "name": name,
            "data": None,
            "options": {},
            "history": [],
            "notes": [],
            "error": None,
        }
        run |= {"started": 0, "has_model": False, "has_report": path.with_suffix(".html").exists()}
        try:
            # Its files are left alone while it trains: Windows cannot replace one that is being read.
            if job["running"] and job["kind"] == "train":
                run |= job["about"] | {"history": job.get("history", []), "notes": job["notes"]}
            else:
                if path.with_suffix(".json").exists():
                    run |= read_json(path.with_suffix(".json"))
                if path.exists():
                    run |= _summary(path, path.stat().st_mtime_ns)
        except GlassnetError as error:
            run["error"] = str(error)
        progress = {key: job[key] for key in ("kind", "what", "done", "total")} if job["running"] else None
        return run | {"job": progress, "error": job["error"] or run["error"]}

    def _source(self, name: Any) -> str:
        sources = self._project.data_sources()
        if not isinstance(name, str) or name not in sources:
            raise GlassnetError(
                "The studio does not know that data. Put it in the project's data folder, or start the "
                "studio with --data."
            )
        return sources[name]

    def _is_training(self, name: str) -> bool:
        return (
            name in self.jobs
            and self.jobs[name].state["running"]
            and self.jobs[name].state["kind"] == "train"
        )

    def _require_no_training(self) -> None:
        for name in filter(self._is_training, list(self.jobs)):
            raise GlassnetError(f"{name} is still training. Wait, or stop it.")

    def _require_idle(self, name: str) -> None:
        if name in self.jobs and self.jobs[name].state["running"]:
            raise GlassnetError(f"{name} is busy. Wait, or stop it.")


def _checked_options(asked: Any) -> dict[str, Any]:
    """Refuses at once what training would refuse only after it has loaded the data."""
    if not isinstance(asked, dict) or asked.get("recipe") not in (None, *NAMED):
        raise GlassnetError(f"A run needs data and one of the recipes {', '.join(NAMED)}.")
    numbers = {name: asked[name] for name in _NUMBERS if asked.get(name) is not None}
    for name in (name for name, value in numbers.items() if type(value) not in (int, float)):
        raise GlassnetError(f"{name} must be a number.")
    Recipe().override(**numbers)
    return numbers | ({"recipe": asked["recipe"]} if asked.get("recipe") else {})


@functools.lru_cache(256)
def _summary(path: Path, _changed: int) -> dict[str, Any]:
    model = load_model(path)
    record, recipe = model.record, model.record.recipe or {}
    return {
        "has_model": True,
        "history": record.scored_history or record.history,
        "recipe": {key: recipe.get(key) for key in ("name", "lr", "momentum")},
        "scores": {name: [score.accuracy, score.count] for name, score in record.scores.items()},
        "is_unfinished": is_unfinished(model),
        "takes": "rows"
        if len(model.preparation.shape) == 1
        else "drawings"
        if model.preparation.is_drawing
        else "photos",
    }
