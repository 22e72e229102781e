"""What the caller asked for, and what that comes to for a new run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glassnet.data import Dataset
from glassnet.errors import GlassnetError
from glassnet.model.record import Holdout
from glassnet.nn import Network
from glassnet.training.defaults import choose_backbone, choose_recipe
from glassnet.training.holdout import choose_holdout, for_early_stopping
from glassnet.training.recipe import Recipe

if TYPE_CHECKING:
    from glassnet.backbones import Backbone


@dataclass(frozen=True)
class Request:
    """The arguments of `train`. None leaves a choice to us."""

    recipe: str | Recipe | None
    network: Network | None
    backbone: str | None
    weights: Path | None
    seed: int | None
    split: tuple[float, ...] | None
    valid: float | None
    refit: bool
    test_curve: bool
    options: Mapping[str, Any]  # fields of the recipe


@dataclass(frozen=True)
class Settings:
    """All that decides a run, apart from its data. Without a `network`, the recipe builds its own."""

    recipe: Recipe
    network: Network | None = None
    backbone: Backbone | None = None
    seed: int = 0
    holdout: Holdout = Holdout()  # noqa: RUF009
    test_curve: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise GlassnetError(
                f"The seed is {self.seed}, but it must be a whole number from 0 to {2**32 - 1}."
            )
        if self.recipe.cross_validate and (self.network or not self.backbone):
            raise GlassnetError(
                f"{self.recipe.name} builds its own network, on a backbone. "
                "For yours, give a backbone with another recipe."
            )


def new_settings(asked: Request, data: Dataset) -> Settings:
    has_backbone = bool(asked.backbone or asked.weights)
    recipe = choose_recipe(asked.recipe, data.train, asked.network is not None, has_backbone)
    if recipe.cross_validate and (asked.options.get("plain") or asked.options.get("patience")):
        raise GlassnetError(
            f"{recipe.name} fits a penalised head to its optimum, so it is not plain and has no patience. "
            "Give another recipe, such as mlp, with --backbone if you like."
        )
    recipe = recipe.override(backbone=asked.backbone, **asked.options)
    holdout = choose_holdout(data, asked.split, asked.valid, asked.refit, recipe.cross_validate)
    if recipe.patience:
        holdout = for_early_stopping(holdout, data, asked.valid)
    backbone = choose_backbone(recipe, asked.weights)
    return Settings(recipe, asked.network, backbone, int(asked.seed or 0), holdout, asked.test_curve)
