"""The wrong kind of object gets a message that names the argument, never a bare AttributeError."""

import inspect
from annotationlib import Format

import pytest

import glassnet
from glassnet import GlassnetError, explain


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    data = glassnet.load_data()
    model = glassnet.train(data, "softmax", epochs=1)
    path, picture = tmp_path_factory.mktemp("arguments") / "new.html", data.test.inputs[0]
    return {"model": model, "data": data, "path": path, "picture": picture, "runs": model}


def assert_refused(function, good):
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    needed = {
        p.name: good.get(p.name) for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD
    }
    for parameter in parameters:
        if parameter.kind != parameter.VAR_KEYWORD and parameter.annotation is not bool:
            with pytest.raises(GlassnetError):
                function(**needed | {parameter.name: object()})


@pytest.mark.parametrize("name", [name for name in explain.__all__ if name.islower()])
def test_the_views(name, good):
    assert_refused(getattr(explain, name), good)


@pytest.mark.parametrize("name", ["train", "load_model", "load_data", "Trainer"])
def test_the_packages_functions(name, good):
    assert_refused(getattr(glassnet, name), good)


@pytest.mark.parametrize(
    "name",
    ["save", "export", "inputs_of", "logits_of", "predict", "logits", "probabilities", "evaluate", "embed"],
)
def test_a_models_methods(name, good):
    assert_refused(getattr(good["model"], name), good)


def test_the_message_says_where_the_right_thing_comes_from(good):
    with pytest.raises(
        GlassnetError, match=r"data is a str, but it must be a Dataset \(from glassnet.load_data\)"
    ):
        explain.find_mistakes(good["model"], "sample")
