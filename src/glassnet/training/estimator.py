"""glassnet as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from glassnet.data.levels import Levels
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.nn import Network
from glassnet.training.initialisation import untrained
from glassnet.training.loop import fit
from glassnet.training.recipe import Recipe
from glassnet.training.recipes import find_recipe
from glassnet.training.sources import Examples

_RECIPE_FIELDS = ("hidden", "epochs", "optimizer", "lr", "momentum", "batch_size", "l2")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A recipe from pixels or features, as an estimator. Settings that are None are the recipe's own.

    X is (n, features), which is standardised, or pictures (n, height, width) or (n, height, width, channels).
    `shape` says that the rows of X are pictures of that shape, for convolutions in a Pipeline. It learns from
    all of X, and the fitted glassnet Model is `model_`.

    >>> import glassnet
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> glassnet.Classifier("mlp", hidden=(16,), lr=0.01).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self,
        recipe: str | Recipe = "mlp",
        *,
        network: Network | None = None,
        shape: tuple[int, ...] | None = None,
        hidden: tuple[int, ...] | None = None,
        epochs: float | None = None,
        optimizer: str | None = None,
        lr: float | None = None,
        momentum: float | None = None,
        batch_size: int | Literal["full"] | None = None,
        l2: float | None = None,
        device: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.recipe, self.network, self.shape, self.hidden = recipe, network, shape, hidden
        self.epochs, self.optimizer, self.lr, self.momentum = epochs, optimizer, lr, momentum
        self.batch_size, self.l2, self.device, self.random_state = batch_size, l2, device, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = validate_data(self, X, y, allow_nd=True, dtype=[np.float32, np.uint8], order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, and a classifier needs at least 2.")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        try:
            recipe = find_recipe(self.recipe).override(
                **{name: getattr(self, name) for name in _RECIPE_FIELDS}
            )
            if recipe.backbone:
                raise GlassnetError(f"{recipe.name} has a backbone. Use glassnet.train for that.")
            inputs = self._shaped(np.asarray(X))
            levels = Levels.spanning([inputs]) if inputs.ndim == 4 and inputs.dtype != np.uint8 else None
            inputs = levels.scaled(inputs) if levels else inputs
            preparation = replace(Preparation.learn(inputs), levels=levels)
            names = tuple(map(str, self.classes_))
            start = untrained(recipe, preparation, preparation.shape, names, int(seed), self.network)
            source = Examples(inputs, labels.astype(np.int32), recipe.batch_size, int(seed))
            self.model_ = fit(start, source, recipe, seed=int(seed), device=self.device)
        except GlassnetError as error:
            raise ValueError(str(error)) from error
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, allow_nd=True, dtype=[np.float32, np.uint8], order="C")
        inputs = self._shaped(np.asarray(X))
        if inputs.shape[1:] != self.model_.preparation.shape:
            raise ValueError(
                f"X has examples of shape {inputs.shape[1:]}, not {self.model_.preparation.shape}."
            )
        model, levels = self.model_, self.model_.preparation.levels
        # The kernels give each row the same answer, whatever rows come with it.
        logits = (model.runner.logits if model.uses_kernels else model.outputs)(
            levels.scaled(inputs) if levels else inputs
        )
        return np.asarray(self.model_.loss.probabilities(logits.astype(np.float64)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _shaped(self, X: NDArray[Any]) -> NDArray[Any]:
        X = X if self.shape is None else X.reshape(len(X), *self.shape)
        return X[..., None] if X.ndim == 3 else X
