import pytest

import glassnet

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


def test_the_callers_cudnn_precision_is_accepted_and_left_as_it_was():
    cudnn = torch.backends.cudnn
    default, cudnn.conv.fp32_precision = cudnn.conv.fp32_precision, "ieee"
    try:
        glassnet.train("sample", recipe="softmax", epochs=1, device="torch-cpu")
        assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("ieee", False)
    finally:
        cudnn.conv.fp32_precision = default
