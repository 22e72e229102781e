"""fastai's tutorial recipe, from start to a test accuracy: `fastai_fine_tune.py FOLDER`.

It needs an environment of its own: `pip install fastai timm`. It learns from all of train/, and saves the
tutorial's time for validating after each epoch.
"""

import json
import os
import sys
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from fastai.vision.all import (
    CategoryBlock,
    DataBlock,
    ImageBlock,
    IndexSplitter,
    Resize,
    get_image_files,
    parent_label,
    set_seed,
    vision_learner,
)

folder = Path(sys.argv[1])
set_seed(0)
block = DataBlock(
    (ImageBlock, CategoryBlock),
    get_items=get_image_files,
    get_y=parent_label,
    splitter=IndexSplitter([]),
    item_tfms=Resize(224),
)
loaders = block.dataloaders(folder / "train", bs=32, num_workers=0)
learner = vision_learner(loaders, "resnet18.a1_in1k")
with learner.no_bar(), learner.no_logging():
    learner.fine_tune(3)
    test = loaders.test_dl(get_image_files(folder / "test"), with_labels=True)
    probabilities, labels = learner.get_preds(dl=test)
print(json.dumps({"accuracy": {"test": (probabilities.argmax(1) == labels).float().mean().item()}}))
