"""Our own engine. Each thread backpropagates a share of the batch, then updates a share of the weights."""

import functools
import itertools
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import HAS_BFLOAT16
from glassnet.kernels.tape import LINE_FLOATS, EachStep, Tape, allocate, allocate_copy, replay
from glassnet.kernels.threads import thread_count
from glassnet.model import Model
from glassnet.nn import LAYERS, Array, Shape
from glassnet.nn.fused.feeding import Feeder, storable
from glassnet.nn.fused.objective import objective
from glassnet.nn.fused.plan import LONG, Plan, Sizes, sizes
from glassnet.nn.fused.rows import training_row
from glassnet.nn.fused.site import Learning, Team, Workspace
from glassnet.nn.losses import Targets
from glassnet.nn.randomness import Keys
from glassnet.training import optimisers
from glassnet.training.engine import Snapshot, even_cuts, starting_optimiser, warp_mixtures
from glassnet.training.recipe import Recipe
from glassnet.training.signals import check_signals
from glassnet.training.sources import Batches

FEWEST_PICTURES = 8  # for a thread to be worth its share of the update


class _Feed(NamedTuple):
    """The arrays that a run of steps reads."""

    inputs: NDArray[Any]
    targets: Targets
    order: NDArray[np.int32]
    keys: Keys
    mixtures: Array | None
    settings: NDArray[np.float32]

    def refill(self, new: _Feed) -> bool:
        """Takes on the new values if they fit, so that tapes which point here can be played again."""
        if (
            new.inputs is not self.inputs
            or new.targets is not self.targets
            or new.order.shape != self.order.shape
        ):
            return False
        self.order[:], self.keys[:], self.settings[:] = new.order, new.keys, new.settings
        if self.mixtures is not None:
            self.mixtures[:] = new.mixtures
        return True


class _Feeding(NamedTuple):
    """What follows from the pictures' shape."""

    feeder: Feeder
    fields: Array  # the augmentation's
    sizes: Sizes


def _feeding(model: Model, recipe: Recipe, shape: Shape) -> _Feeding:
    preparation, augmentation = model.preparation, recipe.augmentation
    fields = augmentation.fields(shape) if augmentation and len(shape) == 3 else np.zeros(0)
    feeder = Feeder(shape, preparation.mean, preparation.std)
    return _Feeding(feeder, allocate_copy(fields), sizes(model.network, shape))


class CpuEngine:
    is_remote = False

    def __init__(self, model: Model, recipe: Recipe) -> None:
        self._model, self._recipe, self._layout = model, recipe, model.layout
        self._parameters, self._state = allocate_copy(model.parameters), allocate_copy(model.state)
        self._optimiser = {
            name: allocate_copy(vector) for name, vector in starting_optimiser(model, recipe).items()
        }
        # Each thread's sums over its pictures: gradient, observed statistics, cost and number right.
        self._ends = np.cumsum([len(self._parameters), len(self._state), 2])
        self._sums = allocate((thread_count(), (self._ends[-1] // LINE_FLOATS + 2) * LINE_FLOATS))
        self._workspaces, self._shared = [Workspace() for _ in self._sums], Workspace()
        # Through a proxy, or the caches would keep a finished engine, and its data, alive.
        self._plan = functools.lru_cache(128 * len(self._sums))(
            functools.partial(CpuEngine._make_plan, weakref.proxy(self))
        )
        self._feeding = functools.lru_cache(256)(functools.partial(_feeding, model, recipe))
        self._feed: _Feed | None = None
        self._passes: list[Tape] = []  # for each thread
        self._updates: list[Tape] = []
        self._tapes: list[Tape] = []  # both, with barriers
        self._report = np.zeros(0, np.float32)  # for each step and thread: cost, accuracy, squared step

    def snapshot(self) -> Snapshot:
        optimiser = {name: vector.copy() for name, vector in self._optimiser.items()}
        return Snapshot(self._parameters.copy(), self._state.copy(), optimiser)

    def run(self, batches: Batches, keys: Keys, settings: NDArray[np.float32]) -> NDArray[np.float32]:
        steps, batch = batches.order.shape
        feed = _Feed(
            batches.inputs,
            batches.targets,
            batches.order.astype(np.int32, order="C"),
            keys.copy(),
            warp_mixtures(self._recipe, batches, keys),
            settings.copy(),
        )
        if not (self._feed and self._feed.refill(feed)):
            self._write_step(feed)
        self._report.fill(0)
        if steps == 1 and batch * self._feeding(feed.inputs.shape[1:]).sizes.multiplications > LONG:
            replay(self._passes, watch=check_signals)  # They change no weight, so they can be given up.
            replay(self._updates)
        else:
            replay(self._tapes, steps)
        totals: NDArray[np.float32] = self._report.sum(axis=1)[:, :3]
        totals[:, 2] **= 0.5
        return totals

    def _write_step(self, feed: _Feed) -> None:
        (steps, batch), passes = feed.order.shape, self._write_passes(feed)
        self._report = np.zeros((steps, len(passes), LINE_FLOATS), np.float32)
        self._feed, self._passes, self._updates, self._tapes = feed, passes, [], []
        for thread, own_passes in enumerate(passes):
            self._updates.append(update := Tape())
            self._write_update(update, thread, len(passes), batch, feed.settings, self._report[:, thread])
            self._tapes.append(tape := Tape())
            for half in (own_passes, update):
                tape.extend(half)
                tape.barrier()

    def _shares(self, shape: Shape, batch: int) -> tuple[list[list[slice]], int]:
        """Each thread's chunks of a batch, and how many neighbouring threads share one group's statistics."""
        threads = max(1, min(len(self._sums), batch // FEWEST_PICTURES))
        if not len(self._state):
            rounds = -(-batch // (threads * self._feeding(shape).sizes.chunk))
            chunks = even_cuts(batch, min(batch, threads * rounds))
            return [chunks[share] for share in even_cuts(len(chunks), threads)], 1
        # The groups must not depend on the threads. Only our own stages know how to share one.
        groups = even_cuts(batch, -(-batch // self._recipe.group_size))
        can_share = all(type(layer) in LAYERS for layer in self._model.network.walk())
        if can_share and (sharers := threads // len(groups)) > 1:
            parts = (
                (group.start, part)
                for group in groups
                for part in even_cuts(group.stop - group.start, sharers)
            )
            return [[slice(first + part.start, first + part.stop)] for first, part in parts], sharers
        return [groups[share] for share in even_cuts(len(groups), min(len(self._sums), len(groups)))], 1

    def _write_passes(self, feed: _Feed) -> list[Tape]:
        """Each thread's part of a step, up to the update."""
        inputs, shape = storable(feed.inputs), feed.inputs.shape[1:]
        targets = np.ascontiguousarray(feed.targets, np.int32 if feed.targets.ndim == 1 else None)
        (feeder, fields, _), target_kind = self._feeding(shape), (targets.shape[1:], targets.dtype.name)
        tapes, (shares, sharers) = [], self._shares(shape, feed.order.shape[1])
        for thread, chunks in enumerate(shares):
            first = thread - thread % sharers
            team = Team(thread, len(shares), range(first, first + sharers), self._shared)
            tapes.append(tape := Tape())
            tape.zero(self._sums[thread])
            for chunk in chunks:
                plan, own_keys, own_targets = self._plan(
                    team, (chunk.stop - chunk.start, *shape), *target_kind
                )
                if chunk is chunks[0]:
                    tape.extend(plan.before)
                members = EachStep(feed.order[:, chunk])
                if feed.mixtures is None:
                    feeder.gather(tape, inputs, members, plan.x)
                else:
                    mixtures = EachStep(feed.mixtures[:, chunk])
                    feeder.warp(tape, inputs, members, plan.x, mixtures, fields, self._workspaces[thread])
                tape.take(targets, members, own_targets)
                tape.copy(EachStep(feed.keys[:, chunk]), own_keys, own_keys.nbytes)
                tape.extend(plan.tape)
            tape.extend(plan.after)
        return tapes

    def _make_plan(
        self, team: Team, shape: Shape, target_shape: Shape, dtype: str
    ) -> tuple[Plan, Keys, Targets]:
        workspace = self._workspaces[team.thread]
        gradient, observed, totals, _ = np.split(self._sums[team.thread], self._ends)
        keys = workspace.array("keys", shape[:1], np.uint32)
        targets = workspace.array("targets", (shape[0], *target_shape), dtype)
        row = training_row(self._model.network, shape[1:], self._parameters, self._state, gradient, observed)
        learning = Learning(keys, self._recipe.precision == "bfloat16" and HAS_BFLOAT16, team)
        plan = Plan(row, workspace.array("x", shape), workspace, learning)
        dlogits = workspace.spare(plan.y.shape)
        objective(plan.tape, self._model.loss, plan.y, targets, dlogits, totals)
        plan.backpropagate(dlogits)
        return plan, keys, targets

    def _write_update(
        self, tape: Tape, thread: int, threads: int, batch: int, settings: NDArray[np.float32], report: Array
    ) -> None:
        sums, stride = self._sums[0], self._sums.shape[1]
        update = kernel("updating.update", optimisers.is_adaptive(self._recipe), threads)
        velocity, power = self._optimiser["velocity"], self._optimiser.get("power", self._parameters)
        for stretch, decays in optimisers.stretches(self._recipe, self._layout.parameters):
            share = even_cuts(stretch.stop - stretch.start, threads)[thread]
            first, count = stretch.start + share.start, share.stop - share.start
            vectors, moved = (
                (vector[first:] for vector in (self._parameters, velocity, power)),
                EachStep(report[:, 2:]),
            )
            tape.call(update, sums[first:], stride, batch, *vectors, count, EachStep(settings), decays, moved)

        matrices = optimisers.muon_matrices(self._recipe, self._layout.parameters)
        matrices.sort(key=lambda matrix: matrix[0].start - matrix[0].stop)  # Deal the largest out first.
        steps = itertools.cycle(range(len(settings)))
        parameters, thread_sums = self._parameters, self._sums[:threads]  # a tape must not keep `self` alive

        def muon() -> None:
            step = next(steps)
            for place, outputs in matrices[thread::threads]:
                flats = parameters[place], thread_sums[:, place].sum(axis=0) / batch, velocity[place]
                report[step, 2] += optimisers.muon_step(
                    settings[step], *(f.reshape(-1, outputs) for f in flats)
                )

        if thread < len(matrices):
            tape.python(muon)

        if thread == 0:
            blend, state_rate = kernel("updating.blend"), EachStep(settings[:, optimisers.STATE_RATE :])
            tape.call(
                blend,
                sums[self._ends[0] :],
                stride,
                threads,
                batch,
                self._state,
                len(self._state),
                state_rate,
            )
            tape.call(blend, sums[self._ends[1] :], stride, threads, batch, EachStep(report), 2, 1.0)
