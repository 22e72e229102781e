import numpy as np
import pytest
import torch

from glassnet import GlassnetError, Trainer, load_data, train
from glassnet.training.loop import fit
from glassnet.training.recipes import RECIPES
from glassnet.training.sources import Examples

DATA = load_data()
X, Y = DATA.train.inputs[:80], DATA.train.labels[:80]


@pytest.mark.parametrize(("name", "device"), [("fast", "cpu"), ("best", "cpu"), ("mlp", "numpy")])
def test_the_same_batches_give_trains_weights(name, device):
    trainer, source = Trainer(DATA, name, device=device, lr=2**-9), Examples(X, Y, 32, 0)
    recipe = RECIPES[name].override(schedule="constant", epochs=2, lr=2**-9)
    expected = fit(trainer.model, source, recipe, device=device)
    costs = [trainer.step(X[rows], Y[rows]) for step in range(6) for rows in source.batches(step, 1).order]
    np.testing.assert_array_equal(trainer.model.parameters, expected.parameters)
    np.testing.assert_array_equal(trainer.model.state, expected.state)
    assert costs == pytest.approx([entry["train"]["cost"] for entry in expected.record.history])


def test_gradients_are_pytorchs_and_a_plain_step_follows_them_at_the_rate_of_the_moment():
    trainer = Trainer(DATA, "lenet", plain=True)
    trainer.step(X, Y)
    before = trainer.model
    module, gradients = before.to_torch(), trainer.gradients(X, Y)
    cost = torch.nn.functional.cross_entropy(module(torch.tensor(X).movedim(-1, 1)), torch.tensor(Y).long())
    cost.backward()
    np.testing.assert_allclose(gradients["0.W"], module[1].weight.grad.permute(2, 3, 1, 0), atol=1e-5)
    trainer.lr = 0.5
    assert trainer.step(X[..., 0] / 255, Y.astype(str)) == pytest.approx(cost.item(), rel=1e-5)
    moves = before.layout.parameters.named(trainer.model.parameters - before.parameters)
    for name, move in moves.items():
        np.testing.assert_allclose(move, -0.5 * gradients[name], atol=1e-6)


def test_labels_that_count_from_1_are_names_and_a_model_goes_on_learning(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = 1 + x.argmax(axis=1)
    trainer = Trainer(train((x, y), "softmax", epochs=1, lr=1e-6), lr=0.5)
    for _ in range(140):
        trainer.step(x, y)
    trainer.model.save(tmp_path / "a")
    assert trainer.accuracy > 0.97
    assert np.mean([int(answer.label) for answer in trainer.model.predict(x)] == y) > 0.97
    with pytest.raises(GlassnetError, match=r"0, which is none of the classes \(1, 2, 3\)"):
        trainer.step(x, y - 1)


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda: Trainer(DATA, epochs=3), "up to the loop"),
        (lambda: Trainer(DATA, device="cuda"), "to_torch"),
        (lambda: Trainer(DATA, "softmax").step(X, Y[:3]), "80 examples, and y 3 labels"),
        (lambda: Trainer(DATA, "softmax").step(X[:, :9], Y), "takes numbers shaped"),
        (lambda: [trainer.step(X, Y) for trainer in [Trainer(DATA, "mlp", lr=1e30)] * 9], "exploded"),
    ],
)
def test_mistakes(act, cause):
    with pytest.raises(GlassnetError, match=cause):
        act()
