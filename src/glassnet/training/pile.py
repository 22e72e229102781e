"""A folder of unsorted pictures, labelled with as few answers as will do."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked, require
from glassnet.backbones import Backbone
from glassnet.data import PictureFile
from glassnet.data.dataset import Indices
from glassnet.data.label_file import LabelFile, key
from glassnet.data.listing import find_pictures, natural_order
from glassnet.data.preparation import even_sample
from glassnet.data.sources import picture_files
from glassnet.errors import GlassnetError
from glassnet.model import Calibration, Prediction
from glassnet.model.inputs import backbone_features
from glassnet.model.model import prediction
from glassnet.nn import CrossEntropy
from glassnet.training import active_learning

type PathLike = str | os.PathLike[str]

_SAMPLE = 2000  # pictures that the coordinates are fitted to
_SHARPNESS = 8  # brings a regression's scores to about the size of logits


class Pile:
    """The pictures in a folder and below it. It asks about those that would teach most, and guesses the rest.

    Answers go to the folder's labels.csv at once, which `train` reads. Guesses never do, and no picture is
    moved. `weights` is a file of DINOv2's, in place of the download.

    >>> pile = glassnet.Pile("photos")  # doctest: +SKIP
    >>> for path in pile.suggest(5):  # doctest: +SKIP
    ...     pile.label(path, input(f"What is {path}? "))
    >>> {path.name: guess.label for path, guess in pile.guesses().items()}  # doctest: +SKIP
    {'1.jpg': 'cat', '2.jpg': 'dog'}
    """

    @checked
    def __init__(self, folder: PathLike, *, weights: PathLike | None = None) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if not self.folder.is_dir():
            raise GlassnetError(f"{folder} is not a folder. Give the folder that holds the pictures.")
        self._file = LabelFile(self.folder)
        self._file.labels()  # One that cannot be kept up is refused before the slow work.
        listed = [
            picture_files.Listed("train", "", PictureFile(path)) for path in find_pictures([self.folder])
        ]
        pictures = picture_files.load(listed).train
        if len(pictures) < 2:
            raise GlassnetError(f"{folder} holds one picture, which is no pile. Add more.")
        self.paths = tuple(file.path for file in pictures.files or ())
        self._indices = {key(self._name(path)): index for index, path in enumerate(self.paths)}
        backbone = Backbone.pretrained("dinov2", None if weights is None else Path(weights))
        sample = backbone_features(pictures.take(even_sample(np.arange(len(pictures)), _SAMPLE)), backbone)
        blocks = (backbone_features(block, backbone) for block in pictures.blocks())
        self._points = active_learning.coordinates(sample, blocks, backbone.columns)

    def __repr__(self) -> str:
        return f"<Pile {self.folder.name}: {len(self.paths):,} pictures, {len(self.answers):,} answered>"

    @property
    def answers(self) -> dict[Path, str]:
        """What labels.csv says of the pictures."""
        return {self.paths[index]: label for index, label in self._answers().items()}

    @checked
    def suggest(self, count: int = 1) -> list[Path]:
        """Unanswered pictures to label next: first typical ones of each kind, then the closest calls.

        >>> pile.suggest(2)  # doctest: +SKIP
        [PosixPath('/photos/17.jpg'), PosixPath('/photos/4.jpg')]
        """
        _, answered, labels = self._numbered()
        known = set(answered.tolist())
        centres = self._centres if len(known) < active_learning.CLUSTERS or not labels.any() else []
        order = centres + active_learning.by_doubt(self._points, answered, labels).tolist()
        unanswered = [index for index in order if index not in known]
        return [
            self.paths[index] for index in active_learning.unalike(self._points, unanswered, max(count, 0))
        ]

    @checked
    def label(self, pictures: PathLike | Iterable[PathLike], label: str | None) -> None:
        """Answer for one picture or several, or change an answer. None takes it back.

        >>> pile.label("photos/17.jpg", "cat")  # doctest: +SKIP
        """
        given = [pictures] if isinstance(pictures, str | os.PathLike) else pictures
        self._file.set({self._name(self._find(path)): label for path in given})

    def guesses(self) -> dict[Path, Prediction]:
        """For each unanswered picture, once two classes have answers. Every guess counts as `familiar`.

        >>> [path for path, guess in pile.guesses().items() if not guess.sure]  # doctest: +SKIP
        [PosixPath('/photos/9.jpg')]
        """
        classes, answered, labels = self._numbered()
        if len(classes) < 2:
            return {}
        scores, left_out = active_learning.class_scores(self._points, answered, labels)
        loss = CrossEntropy()
        temperature = Calibration.fit(_SHARPNESS * left_out, labels, loss).temperature
        rest = np.delete(np.arange(len(scores)), answered)
        rows = loss.probabilities(_SHARPNESS * scores[rest] / temperature).tolist()
        return {
            self.paths[index]: prediction(classes, row, Calibration.threshold, familiar=True)
            for index, row in zip(rest.tolist(), rows, strict=True)
        }

    @cached_property
    def _centres(self) -> list[int]:
        return active_learning.cluster_centres(self._points)

    def _answers(self) -> dict[int, str]:
        labels = self._file.labels()
        return {self._indices[name]: label for name, label in labels.items() if name in self._indices}

    def _numbered(self) -> tuple[tuple[str, ...], Indices, NDArray[np.int32]]:
        """The classes, the answered pictures, and each one's class as an index."""
        answers = self._answers()
        classes = tuple(sorted(set(answers.values()), key=natural_order))
        labels = np.array([classes.index(label) for label in answers.values()], np.int32)
        return classes, np.array(list(answers), np.intp), labels

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _find(self, given: PathLike) -> Path:
        """By its path from here, or from the pile's folder."""
        require("The picture", given, PathLike)
        for path in (Path(given).expanduser().absolute(), self.folder / given):
            if path.is_relative_to(self.folder) and (name := key(self._name(path))) in self._indices:
                return self.paths[self._indices[name]]
        raise GlassnetError(f"{given} is not in the pile. Give one of its `paths`.")
