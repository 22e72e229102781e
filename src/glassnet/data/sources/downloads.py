"""The data sets that are known by name and downloaded once."""

from pathlib import Path

from glassnet.data.downloading import download
from glassnet.files import cache_folder

_IDX = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
FILES = {"mnist": _IDX, "fashion-mnist": _IDX, "cifar10": ("cifar-10-binary.tar.gz",)}
MIRRORS = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    "fashion-mnist": (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
    "cifar10": ("https://www.cs.toronto.edu/~kriz/",),
}
MD5 = {
    "mnist": (
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    ),
    "fashion-mnist": (
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    ),
    "cifar10": ("c32a1d4ab5d03f1284b67883e8d87530",),
}


def fetch(name: str) -> Path:
    """The folder in the cache that holds the set's files."""
    files = FILES[name]
    way_out = (
        f"Check the network, or put {files[0]}{' and the other IDX files' * (len(files) > 1)} in a folder "
        f"and give that folder's path in place of '{name}'. 'sample' needs no network."
    )
    folder = cache_folder("data") / name
    for file, md5 in zip(files, MD5[name], strict=True):
        download([mirror + file for mirror in MIRRORS[name]], f"md5:{md5}", folder / file, way_out)
    return folder
