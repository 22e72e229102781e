"""Pretrained feature extractors, each an ONNX graph with named taps."""

from glassnet.backbones.backbone import ARCHITECTURES, Backbone

__all__ = ["ARCHITECTURES", "Backbone"]
