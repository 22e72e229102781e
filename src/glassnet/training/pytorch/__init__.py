"""The second engine: any device that PyTorch names, and many of them through torch.distributed."""
