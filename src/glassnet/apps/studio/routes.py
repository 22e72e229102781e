"""What the page can ask for. Each answer is one call into the library, or into the project folder."""

import io
import json
import mimetypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from glassnet.apps.studio import classes, tasks
from glassnet.apps.studio.images import jpeg
from glassnet.apps.studio.inspection import inspect_picture, kept_model
from glassnet.apps.studio.jobs import Job
from glassnet.apps.studio.project import OWN_CLASSES, Missing, Project, read_json
from glassnet.apps.studio.review import Review
from glassnet.apps.studio.runs import Runs
from glassnet.data.listing import SUFFIXES
from glassnet.data.sources.names import SPLIT_WORDS
from glassnet.errors import EXPECTED, GlassnetError, in_words
from glassnet.model import Model
from glassnet.reader.formats import csv_writer
from glassnet.reader.recogniser import reader_model
from glassnet.reader.training.teaching import FEWEST_PICTURES
from glassnet.reader.workbook import write_pages
from glassnet.training.defaults import NAMED

LARGEST_UPLOAD = 100_000_000  # bytes
_KEPT = {"Cache-Control": "private, max-age=86400"}  # for pictures, whose names hold their contents' hash
# Python asks Windows' registry, where any program may have changed these. Browsers refuse a wrong one.
_KINDS = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
_REPORT = {"Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'"}


@dataclass(frozen=True)
class Call:
    query: dict[str, str]
    body: bytes

    def __getitem__(self, name: str) -> str:
        if name not in self.query:
            raise GlassnetError(f"The request lacks {name!r}.")
        return self.query[name]

    @property
    def entry(self) -> tuple[str, int]:
        index = self["entry"]
        return self["page"], int(index) if index.isdecimal() and len(index) < 10 else -1

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            raise GlassnetError("The request is not JSON.") from None


class Studio:
    """A method called get_x, post_x or delete_x answers that kind of request for api/x."""

    def __init__(self, project: Project) -> None:
        self._project, self._review, self._runs = project, Review(project), Runs(project)
        self._teaching: Job | None = None
        self._lock = threading.Lock()

    def application(self, token: str) -> Starlette:
        for suffix, kind in _KINDS.items():
            mimetypes.add_type(kind, suffix)
        routes: list[Route | Mount] = [
            Route(f"/{token}/api/{thing}", _endpoint(getattr(self, name)), methods=[method])
            for name in dir(self)
            for method, _, thing in [name.partition("_")]
            if method in ("get", "post", "delete")
        ]
        routes.append(Mount(f"/{token}", StaticFiles(directory=Path(__file__).parent / "static", html=True)))
        return Starlette(routes=routes, max_body_size=LARGEST_UPLOAD)

    def close(self) -> None:
        """Stops the jobs, and waits for them to save."""
        jobs = [*self._runs.jobs.values(), *filter(None, [self._teaching])]
        for job in jobs:
            job.stop()
        for job in jobs:
            job.wait()

    def reader(self) -> Model:
        taught = self._project.taught_reader
        return reader_model(kept_model(taught) if taught.exists() else None)

    def get_project(self, call: Call) -> Any:
        recipes = {name: {"lr": r.lr, "momentum": r.momentum} for name, r in NAMED.items()}
        return {
            "folder": str(self._project.root),
            "data": list(self._project.data_sources()),
            "recipes": recipes,
            "largest_upload": LARGEST_UPLOAD,
            "suffixes": [*SUFFIXES, ".pdf"],
            "split_words": list(SPLIT_WORDS),
            "fewest_examples": FEWEST_PICTURES,
        }

    def post_inspection(self, call: Call) -> Any:
        run = call.query.get("run")
        return inspect_picture(kept_model(self._runs.model_file(run)) if run else self.reader(), call.body)

    def get_pages(self, call: Call) -> Any:
        return self._review.readings()

    def post_pages(self, call: Call) -> None:
        self._review.add(call["name"], call.body, self.reader())

    def delete_pages(self, call: Call) -> None:
        self._review.remove(call["page"])

    def get_page(self, call: Call) -> Response:
        return FileResponse(self._review.picture(call["page"]), headers=_KEPT)

    def get_crop(self, call: Call) -> Response:
        crop = self._review.crop(*call.entry)
        crop.thumbnail((480, 120))
        return Response(jpeg(crop), headers=_KEPT, media_type="image/jpeg")

    def post_check(self, call: Call) -> Any:
        return self._review.check(*call.entry, call["text"])

    def get_csv(self, call: Call) -> Response:
        text = io.StringIO()
        write = csv_writer(text)
        for page in self._review.pages():
            write(page)
        return _download(text.getvalue().encode("utf-8-sig"), "numbers.csv")

    def get_workbook(self, call: Call) -> Response:
        file = io.BytesIO()
        write_pages(self._review.pictured_pages(), file)
        return _download(file.getvalue(), "numbers.xlsx")

    def get_teaching(self, call: Call) -> Any:
        job, outcome = self._teaching and self._teaching.state, self._project.root / "teaching.json"
        is_busy = job and job["running"]  # Windows could not replace the outcome while it is being read.
        return {
            "examples": self._review.examples(),
            "is_taught": self._project.taught_reader.exists(),
            "job": job,
            "outcome": read_json(outcome) if not is_busy and outcome.exists() else None,
        }

    def post_teaching(self, call: Call) -> None:
        with self._lock:
            if not (self._teaching and self._teaching.state["running"]):
                self._teaching = Job(tasks.teach_reader, self._project)

    def delete_teaching(self, call: Call) -> None:
        """Stops teaching, or else goes back to the shipped reader."""
        if self._teaching and self._teaching.state["running"]:
            self._teaching.stop()
        else:
            self._project.discard(self._project.taught_reader, self._project.root / "teaching.json")

    def get_classes(self, call: Call) -> Any:
        return classes.listing(self._project)

    def post_classes(self, call: Call) -> None:
        classes.create(self._project, call["class"])

    def delete_classes(self, call: Call) -> None:
        self._project.discard(self._project.find(OWN_CLASSES, call["class"]))

    def get_example(self, call: Call) -> Response:
        path = classes.picture(self._project, call["class"], call["name"])
        return Response(classes.thumbnail(path), headers=_KEPT, media_type="image/jpeg")

    def post_example(self, call: Call) -> None:
        classes.add_picture(self._project, call["class"], call["name"], call.body)

    def delete_example(self, call: Call) -> None:
        self._project.discard(classes.picture(self._project, call["class"], call["name"]))

    def get_runs(self, call: Call) -> Any:
        return self._runs.listing()

    def post_runs(self, call: Call) -> Any:
        return self._runs.start(call.json())

    def delete_runs(self, call: Call) -> None:
        self._runs.remove(call["run"])

    def post_stop(self, call: Call) -> None:
        self._runs.stop(call["run"])

    def post_resume(self, call: Call) -> None:
        self._runs.resume(call["run"])

    def get_weights(self, call: Call) -> Any:
        return self._runs.weights(call["run"])

    def post_report(self, call: Call) -> None:
        self._runs.write_report(call["run"])

    def get_report(self, call: Call) -> Response:
        return FileResponse(self._project.find("runs", f"{call['run']}.html"), headers=_REPORT)

    def get_model(self, call: Call) -> Response:
        path = self._runs.model_file(call["run"])
        return FileResponse(path, filename=path.name)

    def get_onnx(self, call: Call) -> Response:
        path = self._runs.onnx_file(call["run"])
        return FileResponse(path, filename=path.name)


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


def _endpoint(answer: Callable[[Call], Any]) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        try:
            result = await run_in_threadpool(answer, Call(dict(request.query_params), await request.body()))
        except (*EXPECTED, ClientDisconnect) as error:
            return JSONResponse({"error": in_words(error)}, 404 if isinstance(error, Missing) else 400)
        return result if isinstance(result, Response) else JSONResponse(result)

    return endpoint
