"""What a model is made of, and how its network answers. The file, the export and scoring need only this."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.data.columns import in_order
from glassnet.data.dataset import Split
from glassnet.data.fingerprints import Learned
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.model.arrays import as_inputs
from glassnet.model.calibration import Calibration
from glassnet.model.decoders import Alphabet, Classes, Maps
from glassnet.model.familiarity import Familiarity
from glassnet.model.record import Record
from glassnet.nn import Array, Conv, CrossEntropy, Layout, Loss, Network

if TYPE_CHECKING:
    from glassnet.backbones import Backbone
    from glassnet.nn.fused import Runner

# Below this many input values, plain NumPy is quick enough, and never has to wait for a compiler.
_WORTH_KERNELS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """A picture goes through `preparation`, the `backbone` if there is one, the `network` and the `decoder`.

    `record` says how it was trained, `optimiser` holds a checkpoint's optimiser state, and `learned`
    recognises the examples that it learned from. Without `uses_kernels`, it runs in plain NumPy.
    """

    preparation: Preparation
    network: Network
    parameters: Array
    state: Array
    decoder: Classes | Alphabet | Maps
    loss: Loss = field(default_factory=CrossEntropy)
    calibration: Calibration = field(default_factory=Calibration)
    backbone: Backbone | None = None
    record: Record = field(default_factory=Record)
    optimiser: dict[str, NDArray[Any]] = field(default_factory=dict)
    learned: Learned | None = None
    familiarity: Familiarity | None = None
    uses_kernels: bool = True

    def __post_init__(self) -> None:
        for name in ("parameters", "state"):  # The kernels keep a copy, which would miss an edit.
            if (vector := getattr(self, name)).flags.writeable:
                vars(self)[name] = vector = vector.copy()
                vector.flags.writeable = False
        if not isinstance(self.record, Record):
            vars(self)["record"] = Record.from_description(self.record)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "runner"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def classes(self) -> tuple[str, ...]:
        if not isinstance(self.decoder, Classes):
            raise GlassnetError("This model reads numbers; it has no classes. Use it with `read --model`.")
        return self.decoder.names

    @property
    def layout(self) -> Layout:
        return self.network.layout((self.backbone.width,) if self.backbone else self.preparation.shape)

    @cached_property
    def runner(self) -> Runner:
        """The network on the compiled kernels."""
        from glassnet.nn.fused import Runner

        return Runner(self.network, self.parameters, self.state, self.preparation.mean, self.preparation.std)

    def normalised(self, inputs: NDArray[Any]) -> Array:
        """What the first layer sees of the network's inputs (n, ...), as float32."""
        mean, std = np.array(self.preparation.mean, "f4"), np.array(self.preparation.std, "f4")
        x: Array = (inputs.astype(np.float32) - mean) / std
        return x

    def logits(self, inputs: NDArray[Any]) -> Array:
        """The outputs for pictures (n, ...) of the network's own size, rows, or a backbone's features.

        Pictures that are not uint8 are scaled as the training set was, or else taken as 0 to 1 or 0 to 255.

        >>> import glassnet
        >>> pictures = glassnet.load_data("sample").test.inputs[:2]
        >>> glassnet.train("sample").logits(pictures / 255).argmax(axis=1).tolist()
        [7, 2]
        """
        inputs = np.asarray(in_order(inputs, self.preparation.columns))
        if len(shape := self.layout.shapes[0]) == 1:
            if inputs.shape[1:] != shape or inputs.dtype.kind not in "buif":
                raise GlassnetError(
                    f"The network takes numbers shaped (n, {shape[0]}), not {inputs.dtype} {inputs.shape}. "
                    "Use predict, which takes any picture or row."
                )
        elif isinstance(self.decoder, Classes):
            inputs = as_inputs(inputs, self.preparation)
        return self.outputs(inputs)

    def outputs(self, inputs: NDArray[Any]) -> Array:
        """`logits` for inputs that are taken exactly as they are."""
        if not len(inputs):
            return np.zeros((0, *self.layout.output_shape), np.float32)
        is_heavy = inputs.size > _WORTH_KERNELS and any(isinstance(one, Conv) for one in self.network.walk())
        if is_heavy and self.uses_kernels:
            try:
                return self.runner.logits(inputs)
            except GlassnetError, ImportError, OSError:  # No compiler: NumPy gives the same, only later.
                vars(self)["uses_kernels"] = False
        batches = (self.normalised(inputs[start : start + 128]) for start in range(0, len(inputs), 128))
        return np.concatenate([self.network.forward(x, self.parameters, self.state)[0] for x in batches])

    def probabilities(self, inputs: NDArray[Any]) -> Array:
        """Calibrated probabilities (n, classes) for the network's inputs (n, ...)."""
        return self.loss.probabilities(self.logits(inputs) / self.calibration.temperature)

    @checked
    def inputs_of(self, split: Split) -> NDArray[Any]:
        """The network's inputs (n, ...) for a split's examples, whatever their own size."""
        from glassnet.model.inputs import split_inputs

        return split_inputs(split, self.preparation, self.backbone)

    @checked
    def logits_of(self, split: Split) -> Array:
        """The network's outputs (n, classes) for a split's examples."""
        blocks = split.blocks() if self.backbone else [split]
        return np.concatenate([self.outputs(self.inputs_of(block)) for block in blocks])

    def is_familiar(self, inputs: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the network's inputs (n, ...) are at all like those that it learned from."""
        if self.preparation.drawing:
            return self.preparation.drawing.suits(inputs, exact=True)
        if self.familiarity is None:
            return np.ones(len(inputs), bool)
        return self.familiarity.of((self.backbone or self.preparation).embeddings(inputs))
