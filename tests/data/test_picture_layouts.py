"""Pictures as people download them. Each picture's colour tells its true class and split."""

import itertools
import json
import shutil

import pytest
from PIL import Image

from glassnet import GlassnetError, load_data

CLASSES, SPLITS, EACH = ("cat", "dog"), ("train", "valid", "test", None), 4


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GLASSNET_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


def fields():
    """c: the class; k: its number; i: a number within the class; n: one within the split."""
    for n, (i, (k, c)) in enumerate(itertools.product(range(1, EACH + 1), enumerate(CLASSES)), 1):
        yield {"c": c, "C": c.title(), "k": k, "not_k": 1 - k, "i": i, "n": n, "hash": f"{n * 0x9E3779B1:x}f"}


def lay_out(root, spec):
    """`split=pattern` makes pictures (`-` for those to pass over), and `file: head / row / row` a table."""
    for line in filter(None, map(str.strip, spec.splitlines())):
        if ": " in line:
            name, text = line.split(": ", 1)
            head, *rows = text.split(" // ")
            lines = [head] * (head != "-") + [row.format(**own) for row in rows for own in fields()]
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text("\n".join(lines) + "\n")
            continue
        split, pattern = line.split("=")
        for own in fields():
            path = root / pattern.format(**own)
            path.parent.mkdir(parents=True, exist_ok=True)
            colour = (own["k"] * 200, SPLITS.index(None if split == "-" else split) * 60, 250)
            Image.new("RGB", (8, 8), colour).save(path, "PNG")
    return root


def assert_right(data, spec, classes=CLASSES):
    assert data.classes == classes
    counts = {split: len(CLASSES) * EACH * spec.count(f"{split}=") for split in SPLITS[:3]}
    assert {name: len(split) for name, split in data.splits.items()} == {k: n for k, n in counts.items() if n}
    for name, split in data.splits.items():
        assert split.inputs[:, 0, 0, :2].tolist() == [
            [200 * k, 60 * SPLITS.index(name)] for k in split.labels
        ]


IN_FOLDERS = [
    *(
        f"train={train}/{{c}}/{{i}}.jpg\n test={test}/{{c}}/{{i}}.jpg"
        for train, test in [
            ("seg_train/seg_train", "seg_test/seg_test"),
            ("training_set/training_set", "test_set/test_set"),
            ("pets/pets/TRAIN", "pets/pets/TEST"),
            ("TrainData", "TestData"),
            ("trainset", "testset"),
            ("Training Images", "Testing Images"),
            ("train2017", "test2017"),
            ("1_train", "2_test"),
            ("pets-train/images", "pets-test/images"),
            ("train/train/train", "test"),
            ("training", "evaluation"),
            ("trn", "tst"),
            ("train_test_split/train", "train_test_split/test"),
            ("Pets Dataset(Augmented)/train", "Pets Dataset(Augmented)/test1"),
        ]
    ),
    "train=train/{c}/{i}.jpg\n valid=val/val/{c}/{i}.jpg\n test=test/{C}/{i}.jpg",
    "train={c}/train/{i}.jpg\n valid={c}/val/{i}.jpg\n test={c}/test/{i}.jpg",
    "train=train_{c}/{i}.jpg\n test=test_{c}/{i}.jpg",
    "train={c}-training/{i}.jpg\n valid={c}-validation/{i}.jpg",
    "train=train_part1/{c}/{i}.jpg\n train=train_part2/{c}/{i}.jpg\n test=test/{c}/{i}.jpg",
    "train=images_part_1/{c}/{i}.jpg\n train=images_part_2/{c}/{i}.jpg",
    "train=train/{c}/images/{i}.jpg\n -=test/images/{n}.jpg",
    "train={c}/images/{i}.jpg\n -={c}/masks/{i}.png",
    "train=images/{c}/{i}.jpg\n -=annotations/trimaps/{n}.png",
    "train=seg_train/seg_train/{c}/{i}.jpg\n test=seg_test/seg_test/{c}/{i}.jpg\n-=seg_pred/seg_pred/{n}.jpg",
    "train=x/train/{c}/{i}.jpg\n test=x/test/{c}/{i}.jpg\n -=x/x/train/{c}/{i}.jpg\n -=x/x/test/{c}/{i}.jpg",
    "train=TRAIN/{c}/{i}.jpg\n test=TEST/{c}/{i}.jpg\n -=TEST_SIMPLE/{c}/{i}.jpg",
    "train=trainingSet/trainingSet/{c}/{i}.jpg\n -=trainingSample/{c}/{i}.jpg\n-=testSet/testSet/img_{n}.jpg",
    *(f"train=train/{{c}}/{{i}}.jpg\n -=test/{inner}{{n}}.jpg" for inner in ("", "test/", "unknown/", "0/")),
    "train=train/{c}/{i}.jpg\n test=test/{c}/{i}.jpg\n -=test/unknown/{n}.jpg",
    "train={c}/{i}.jpg\n -=unsure/{n}.jpg\n -=Unlabeled/{n}.jpg",
    "train=pets/{c}/{i}.jpg\n -=preview.png",
    "train={c}/{i}.jpg\n answers.csv: file,label,confidence,sure // {c}/{i}.jpg,cat,0.5,false",
    "train={c}/{i}.jpg\n notes.csv: file,class // {c}/{i}.jpg,blurred",
    "train={c}/{n}.jpg\n labels.csv: ClassId,Name // {k},{c}",
    'train={c}/{i}.jpg\n metadata.jsonl: - // {{"file_name": "{c}/{i}.jpg", "text": "picture {n}"}}',
]
IN_NAMES = [
    *(
        f"train={name}.jpg"
        for name in (
            *("{c}.{i}", "{c}_{i:03}", "{c}-{i}", "{c}{i}", "{c} ({i})", "{c}_{n}_{i}", "{c}_{i}_dark"),
            *("{n:04}_{c}", "img_{n}_{c}", "IMG_{c}_{i}", "{c}_{hash}", "{c}_{i}_jpg.rf.{hash}"),
            *("train/train/{c}.{i}", "images/{c}_{i}", "My Pets/{c}{i} - Copy"),
        )
    ),
    "train=train/{c}.{i}.jpg\n -=test1/{n}.jpg\n sampleSubmission.csv: id,label // {n},0",
    "train=train/{c}.{i}.jpg\n valid=valid/{C}_{i}.jpg\n test=test/test/{c}.{i}.jpg",
    "train=pets_train/pets_train/{c}/{i}.jpg\n test=pets_test/pets_test/{c}_test{i}.jpg",
    "train=train_{c}_{i}.jpg\n test=test_{c}_{i}.jpg",
    "train=images/{c}_{i}.jpg\n -=annotations/trimaps/{c}_{i}.png",
]
IN_TABLES = [
    "train=train/{n}.jpg\n test=test/{n}.jpg\n"
    'train/metadata.jsonl: - // {{"file_name": "{n}.jpg", "label": "{c}"}}\n'
    'test/metadata.jsonl: - // {{"label": ["{c}"], "file_name": "{n}.jpg", "text": "a pet"}}',
    "train=data/train/{n}.jpg\n valid=data/validation/{n}.jpg\n"
    "metadata.csv: file_name,label // data/train/{n}.jpg,{c} // data/validation/{n}.jpg,{c}",
    "train=train/images/{n}.jpg\n train/metadata.csv: file_name,animal // images/{n}.jpg,{c}",
    "train=train/a{n}_jpg.rf.{hash}.jpg\n valid=valid/{n}.jpg\n README.roboflow.txt: Pets, v1\n"
    "train/_classes.csv: filename, Unlabeled, cat, dog // a{n}_jpg.rf.{hash}.jpg, 0, {not_k}, {k}\n"
    "valid/_classes.csv: filename, dog, cat // {n}.jpg, {k}, {not_k}",
    "train=train/{hash}.jpg\n -=test/{n}.jpg\n labels.csv: id,breed // {hash},{c}\n"
    "sample_submission.csv: id,cat,dog // {n},0.5,0.5",
    "train=train/train/{n}.png\n -=test/test/{n}.png\n trainLabels.csv: id,label // {n},{c}",
    "train=train/{n:05}.png\n -=test/{n:05}.png\n labels.csv: id,label // {n},{c}",
    "train=train_images/{hash}.png\n -=test_images/{n}.png\n train.csv: id_code,diagnosis // {hash},{c}\n"
    "test.csv: id_code // {n}",
    "train=train/Image_{n}.jpg\n test=test/Image_{n}.jpg\n"
    "Training_set.csv: filename,label // Image_{n}.jpg,{c}\n"
    "Testing_set.csv: filename,label // Image_{n}.jpg,{c}",
    "train=images/Train_{n}.jpg\n -=images/Test_{n}.jpg\n"
    "train.csv: image_id,cat,dog // Train_{n},{not_k},{k}\n"
    "test.csv: image_id // Test_{n}",
    "train=set_images_part_{i}/ISIC_{n}.jpg\n"
    "set_metadata.csv: lesion_id,image_id,dx,age,sex // L{i},ISIC_{n},{c},45.0,male",
    "train=images/{n}.jpg\n data.csv: ,path,kind // {i},/kaggle/input/pets/images/{n}.jpg,{c}",
    "train=images/{n}.png\n train.csv: file,label // C:\\Users\\me\\pets\\{n}.JPG,{c}",
    "train=images/{i}/{hash}.jpg\n train.csv: id,label // {hash},{c}",
    "train=images/a{n}.jpg\n valid=images/b{n}.jpg\n test=images/c{n}.jpg\n"
    "list.csv: image,class,Usage // a{n},{c},Training // b{n},{c},PublicTest // c{n},{c},PrivateTest",
    "train=a{n}.jpg\n valid=b{n}.jpg\n"
    "labels.csv: name,label,is_valid // a{n}.jpg,{c},False // b{n}.jpg,{c},True",
    "train=a{n}.jpg\n -=b{n}.jpg\n labels.csv: file,label,split // a{n}.jpg,{c},train // b{n}.jpg,,test",
    "train=a{n}.jpg\n -=b{n}.jpg\n train.csv: file,label // a{n}.jpg,{c}\n"
    "test.csv: file,label // b{n}.jpg,-1",
    "train=images/{c}/a{i}.jpg\n test=images/{c}/b{i}.jpg\n meta/train.txt: - // {c}/a{i}\n"
    "meta/test.txt: - // {c}/b{i}\n meta/classes.txt: cat",
    "train=img/a{n}.jpg\n valid=img/b{n}.jpg\n train.txt: - // img/a{n}.jpg {c}\n"
    "val.txt: - // img/b{n}.jpg {c}",
    "train=Train/{c}/{i}.png\n test=Test/{n}.png\n -=Meta/{k}.png\n"
    "Meta.csv: Path,ClassId // Meta/{k}.png,{k}\n"
    "Train.csv: Width,Height,ClassId,Path // 8,8,{k},Train/{c}/{i}.png\n"
    "Test.csv: Width,Height,ClassId,Path // 8,8,{k},Test/{n}.png",
    "train=train/{c}/images/{i}.JPEG\n valid=val/images/val_{n}.JPEG\n -=test/images/test_{n}.JPEG\n"
    "val/val_annotations.txt: - // val_{n}.JPEG\t{c}\t0\t0\t3\t5\n"
    "train/cat/cat_boxes.txt: - // {i}.JPEG\t0\t0\t3\t5",
    "train=train/{n}.jpg\n train.csv: id,label // {n},{c}\n train_folds.csv: id,label,fold // {n},{c},{i}",
    "train=train/{c}.{i}.jpg\n test=test/{n}.jpg\n test_labels.csv: id,label // {n},{c}",
]


@pytest.mark.parametrize(
    "spec", IN_FOLDERS + IN_NAMES + IN_TABLES, ids=lambda spec: " ".join(spec.split())[:70]
)
def test_each_picture_gets_its_class_and_split(tmp_path, spec, caplog):
    assert_right(load_data(lay_out(tmp_path, spec)), spec)
    if "-=" in spec:
        assert "Passed over" in caplog.text


@pytest.mark.parametrize("name", ["{k}_{n:04}", "{n:04}_{k}", "{k}.{i}"])
def test_digits_in_file_names(tmp_path, name):
    spec = f"train=train/{name}.png\n test=test/{name}.png"
    assert_right(load_data(lay_out(tmp_path, spec)), spec, ("0", "1"))


def test_classes_of_several_words_in_file_names(tmp_path):
    spec = "train=great_{c}_dane_{i}.jpg"
    assert_right(load_data(lay_out(tmp_path, spec)), spec, ("great_cat_dane", "great_dog_dane"))


@pytest.mark.parametrize(
    ("spec", "table"),
    [
        ("train=train/{hash}.jpg\n train.csv: id,label // {hash},{c}", "train.csv"),
        ("train=train_images/train_images/{n}.jpg\n labels.csv: image,label // {n}.jpg,{c}", "labels.csv"),
        ("train=images/{c}/{i}.jpg\n meta/train.txt: - // {c}/{i}", "meta/train.txt"),
        ("train={hash}.jpg\n list.tsv: - // {hash}\t{c}", "list.tsv"),
    ],
)
def test_a_table_that_is_named_finds_its_pictures(tmp_path, spec, table):
    assert_right(load_data(lay_out(tmp_path, spec) / table), spec)


@pytest.mark.parametrize("is_list", [True, False])
def test_json(tmp_path, is_list):
    labels = {f"{own['n']}.jpg": own["c"] for own in fields()}
    records = [{"image": name, "class": label} for name, label in labels.items()]
    (tmp_path / "labels.json").write_text(json.dumps(records if is_list else labels, indent=1))
    assert_right(load_data(lay_out(tmp_path, "train={n}.jpg")), "train=")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        *(
            (spec, "no labelled data")
            for spec in (
                "-=IMG_{n:04}.jpg\n -=DSC_{n:04}.jpg",
                "-=IMG_2023010{k}_{n}.jpg",
                "-=Screenshot 2024-01-0{k} at 10.{n}.png\n -=download ({n}).jpg",
                "-={hash}.jpg",
                "-=p{k}_jpg.rf.{hash}.jpg",
                "-=train/{n}.jpg\n -=test/{n}.jpg",
                "-=train/train/{n}.jpg\n -=test/test/{n}.jpg",
                "-=train_images/{n}.jpg\n -=test_images/{n}.jpg",
                "-=images/Train_{n}.jpg\n -=images/Test_{n}.jpg",
                "-=train/images/{n}.jpg\n -=train/masks/{n}.png\n -=valid/images/{n}.jpg",
                "-=images_part_1/{n}.jpg\n -=images_part_2/{n}.jpg",
            )
        ),
        ("-=valid/{c}/{i}.jpg\n -=test/{c}/{i}.jpg", "no training pictures"),
        ("-=lernen/{c}/{i}.jpg\n -=test/{c}/{i}.jpg", "Name that one 'train'"),
        ("-=mytrain/{c}/{i}.jpg\n -=mytest/{c}/{i}.jpg", "Name that one 'train'"),
        ("-=small/train/{c}/{i}.jpg\n -=large/x/train/{c}/{i}.jpg", "several data sets. Name one"),
        ("-={n}.jpg\n _classes.csv: filename,cat,dog // {n}.jpg,1,{k}", "line 3 marks several classes"),
        ("-={n}.jpg\n a.csv: id,label // {n},{c}\n b.csv: id,label // {n},cat", "label 2.jpg differently"),
        ("-=a/{n}.jpg\n -=b/{n}.jpg\n labels.csv: id,label // {n},{c}", "line 2 may mean .*1.jpg or"),
        ('-={n}.jpg\n metadata.jsonl: - // {{"file_name": "{n}.jpg", "label": [1, 2]}}', "several labels"),
        ('-={n}.jpg\n metadata.jsonl: - // {{"file_name": "{n}.jpg",', "line 1 is not valid JSON"),
        ("-={n}.jpg\n train.csv: id,age,sex // {n},{i},male", "Head it 'label'"),
        ("data/train-00000-of-00001.parquet: PAR1", "parquet is not a kind .* folder for each class"),
        ("pets.xlsx: PK", "Save its sheet as CSV"),
    ],
)
def test_what_is_unlabelled_or_ambiguous_is_refused(tmp_path, spec, cause):
    with pytest.raises(GlassnetError, match=cause):
        load_data(lay_out(tmp_path, spec))


@pytest.mark.parametrize(
    "classes",
    [
        ("bus", "train"),
        ("test tube", "train station"),
        ("mask", "no mask"),
        ("drawings", "photos"),
        ("c0", "c1"),
    ],
)
def test_classes_that_sound_like_something_else(tmp_path, classes):
    for own in fields():
        lay_out(tmp_path / "made", "train={n}.png")
        (tmp_path / "set" / classes[own["k"]]).mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / "made" / f"{own['n']}.png", tmp_path / "set" / classes[own["k"]])
    assert_right(load_data(tmp_path / "set"), "train=", classes)


def test_the_same_folders_in_each_class_are_worth_a_warning(tmp_path, caplog):
    spec = "train={c}/2020/{i}.jpg\n train={c}/2021/{i}.jpg"
    assert_right(load_data(lay_out(tmp_path, spec)), spec)
    assert "the same folders (2020, 2021)" in caplog.text


def test_a_missing_picture_is_not_taken_from_another_folder(tmp_path, caplog):
    lay_out(tmp_path, "train={c}/{i}.jpg\n labels.csv: file,label // {c}/{i}.jpg,{c}")
    (tmp_path / "cat" / "1.jpg").unlink()
    assert load_data(tmp_path).train.labels.tolist() == [1] + [0, 1] * 3
    assert "1.jpg cannot be opened" in caplog.text


def test_one_line_says_what_was_understood(tmp_path, caplog):
    lay_out(tmp_path / "pets", "train=train/{c}.{i}.jpg\n valid=val/{c}/{i}.jpg\n -=test/{n}.jpg")
    load_data(tmp_path / "pets")
    assert caplog.messages == [
        "Read pets: 2 classes (cat, dog) from folder names, file names; 8 train, 8 valid pictures. "
        "Passed over: 8 pictures in test (no label)."
    ]


def test_the_shared_layouts(shared_data):
    folder = shared_data / "layouts"
    for case in map(json.loads, (folder / "expected.jsonl").read_text("utf-8").splitlines()):
        data = load_data(folder / case["path"])
        inputs = data.train.inputs
        got = {"classes": sorted(data.classes), "train": len(inputs), "test": len(data.test or ())}
        got["shape"] = list(inputs.shape[1:])
        assert got == {key: case.get(key, value) for key, value in got.items()}, case["path"]
        if "row_means" in case:
            assert abs(inputs.mean(axis=(0, 2)) - case["row_means"]).max() < 3, case["path"]
        if "brighter" in case:
            more, less = (inputs[data.train.labels == data.classes.index(n)].mean() for n in case["brighter"])
            assert more / less == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("names", [("cat_{n}", "new{n}"), ("train_{n}", "val_{n}"), ("a_{n}", "z{k}")])
def test_a_lone_class_may_name_its_pictures_in_two_ways(tmp_path, names):
    spec = "\n".join(f"train=cat/{name}.jpg" for name in names)
    assert load_data(lay_out(tmp_path, spec)).classes == ("cat",)


def test_ids_that_pandas_wrote_as_floats(tmp_path):
    spec = "train=train/{n}.jpg\n train.csv: id,label // {n}.0,{c}"
    assert_right(load_data(lay_out(tmp_path, spec)), spec)
