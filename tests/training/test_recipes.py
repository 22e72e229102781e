import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glassnet
from glassnet import GlassnetError
from glassnet.training.recipe import Recipe
from glassnet.training.recipes import RECIPES


@pytest.mark.parametrize(("name", "floor"), [("fast", 0.99), ("softmax", 0.924), ("sigmoid", 0.972)])
def test_accuracy_on_mnist(name, floor, shared_data):
    assert glassnet.train(shared_data / "mnist", name).record["accuracy"]["test"] >= floor


@pytest.mark.parametrize(
    ("name", "options", "measured"),
    [("fast", {}, 0.983), ("lenet", {}, 0.975), ("mlp", {}, 0.927), ("best", {"epochs": 1}, 0.92)],
)
def test_accuracy_on_the_sample(name, options, measured):
    accuracy = glassnet.train("sample", name, **options).record["accuracy"]["test"]
    assert accuracy == pytest.approx(measured, abs=0.01)  # Rounding differs between processors.


@given(
    st.sampled_from(list(RECIPES.values())), st.integers(1, 300), st.integers(1, 300), st.sampled_from([1, 3])
)
def test_every_recipe_fits_any_size_of_picture(recipe, height, width, channels):
    network = recipe.network((height, width, channels), 7)
    layout = network.layout((height, width, channels))
    assert layout.output_shape == (7,)
    assert not recipe.convolutions or layout.parameters.size < 1_000_000
    assert Recipe.from_description(json.loads(json.dumps(recipe.describe())), network, recipe.loss) == recipe


def test_another_optimiser_brings_its_own_rate_and_momentum():
    plain = RECIPES["fast"].override(optimizer="sgd", lr=None)
    assert (plain.lr, plain.momentum) == (0.1, 0)
    assert RECIPES["fast"].override(optimizer="sgd", momentum=0.99).momentum == 0.99


def test_small_data_gets_more_epochs_unless_they_are_given():
    recipe = Recipe(epochs=1, min_steps=95)
    assert (recipe.steps(10), recipe.steps(500), recipe.override(epochs=2).steps(10)) == (100, 500, 20)


@pytest.mark.parametrize(
    "options",
    [{"lr": -1}, {"lr": float("nan")}, {"momentum": 1}, {"batch_size": 0}, {"hidden": [0]}, {"speed": 2}],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(GlassnetError, match=next(iter(options))):
        RECIPES["fast"].override(**options)
