"""Faces from raw pixels, the hidden units that result, and then the same faces through AlexNet's features.

python examples/faces.py FOLDER --out figures

FOLDER has a folder of cropped faces for each person, as from FaceScrub. AlexNet's weights are downloaded
once, unless --weights names a copy.
"""

import argparse
from pathlib import Path

import glassnet
from glassnet import explain
from glassnet.model.evaluation import accuracy_in_words

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--out", type=Path, default=Path("figures"))
parser.add_argument("--weights", type=Path)
parser.add_argument("--epochs", type=int)
arguments = parser.parse_args()
arguments.out.mkdir(parents=True, exist_ok=True)

data = glassnet.load_data(arguments.folder)
explain.show(data).save(arguments.out / "faces.png")

# A unit's weights are its random start plus what it learned from the faces. The view takes the start away.
pixels = glassnet.train(data, "mlp", hidden=[48], epochs=arguments.epochs)
explain.weight_pictures(pixels).save(arguments.out / "face-units.png")

features = glassnet.train(data, "alexnet", weights=arguments.weights, epochs=arguments.epochs)
explain.weight_pictures(features).save(arguments.out / "alexnet-filters.png")
explain.why_this_answer(features, (data.test or data.train).files[0]).save(arguments.out / "face-why.png")

for name, model in {"pixels": pixels, "AlexNet": features}.items():
    split = "test" if "test" in model.record["accuracy"] else "valid"
    print(
        f"{name}: "
        f"{accuracy_in_words(model.record['accuracy'][split], model.record['scored'][split]['count'])}"
    )
