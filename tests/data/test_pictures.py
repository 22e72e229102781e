import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from glassnet.data import pictures
from glassnet.data.listing import find_pictures
from glassnet.data.pictures import PictureError, flatten, open_cropped, open_pages, open_picture, resized
from glassnet.errors import GlassnetError

RAMP = np.add.outer(np.arange(40) * 3, np.arange(60) * 2).astype(np.uint8)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def small(path, channels=3):
    return resized(open_picture(path, at_least=64), (32, 32, channels)).astype(float)


def test_every_sample_format_opens(shared_data):
    files = find_pictures([shared_data / "formats"])
    assert len(files) > 200
    assert {open_picture(file, at_least=64).mode for file in files} == {"L", "LA", "RGB", "RGBA"}


def test_one_photo_looks_the_same_in_every_format(shared_data):
    folder = shared_data / "formats" / "pillow"
    for file in folder.glob("hopper*"):
        assert np.abs(small(file, 1) - small(folder / "hopper.png", 1)).mean() < 3, file


def test_all_exif_orientations_come_upright(shared_data):
    folder = shared_data / "formats" / "exif-orientation"
    for file in folder.glob("Landscape*"):
        assert open_picture(file, at_least=64).info["full_size"] == (1800, 1200)
        assert np.abs(small(file) - small(folder / "Landscape_1.jpg")).mean() < 2, file


def test_a_phones_heic_is_turned_once(shared_data):
    file = shared_data / "formats" / "heif" / "arrow.heic"
    whole, preview = open_picture(file), open_picture(file, at_least=128)
    assert whole.size == preview.info["full_size"] == (3024, 4032)
    assert preview.size == (240, 320)
    assert np.abs(small(file) - resized(whole, (32, 32, 3))).mean() < 4


def test_an_uncompressed_grey_tiff_keeps_its_orientation(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.tif", exif=turned(6))
    np.testing.assert_array_equal(open_picture(tmp_path / "a.tif"), np.rot90(RAMP, -1))


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_sixteen_bit_files_keep_their_tones_however_many_bits_they_use(bits):
    wide = np.rint(RAMP / 255 * (2**bits - 1)).astype(np.uint16)
    np.testing.assert_array_equal(open_picture(saved(Image.fromarray(wide), "PNG")), RAMP)


@pytest.mark.parametrize("array", [RAMP, RAMP / 255, RAMP.astype(int), RAMP.astype("f4"), RAMP[..., None]])
def test_arrays_of_any_number_type(array):
    np.testing.assert_array_equal(open_picture(array), RAMP)


def test_a_large_jpeg_is_decoded_small_and_a_box_still_finds_its_place():
    photo = Image.new("RGB", (1600, 800), "white")
    photo.paste("black", (800, 0, 1200, 400))
    data = saved(photo.rotate(90, expand=True), "JPEG", exif=turned(6))
    image = open_picture(data, at_least=100)
    assert (image.size, image.info["full_size"]) == ((200, 100), (1600, 800))
    box = open_cropped(data, (800, 0, 1200, 400), at_least=100)
    assert box.size == (100, 100) and np.mean(box) < 5


@pytest.mark.parametrize(("kind", "count"), [("TIFF", 3), ("PDF", 3), ("GIF", 1), ("MPO", 1)])
def test_only_tiff_and_pdf_have_pages(kind, count):
    first, *rest = (Image.new("RGB", (72, 36), (tone,) * 3) for tone in (10, 120, 240))
    pages = list(open_pages(saved(first, kind, save_all=True, append_images=rest)))
    assert [np.median(page) for page in pages] == pytest.approx([10, 120, 240][:count], abs=2)


def test_transparency_is_kept_until_flattened_and_white_ink_does_not_vanish():
    canvas = Image.new("RGBA", (8, 8))
    canvas.paste((255, 255, 255, 255), (0, 0, 4, 8))
    image = open_picture(saved(canvas, "PNG"))
    assert image.mode == "RGBA"
    assert flatten(image, 7).getpixel((6, 0)) == (7, 7, 7)
    assert resized(image, (8, 8, 1))[0, :, 0].tolist() == [255] * 4 + [0] * 4


def test_the_callers_image_is_left_alone():
    image = Image.open(io.BytesIO(saved(Image.fromarray(RAMP), "JPEG", exif=turned(6))))
    assert open_picture(image).size == open_picture(image).size == (40, 60)
    assert image.size == (60, 40)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 5 5\n", "not a picture"),
        (saved(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "cut short"),
        (b"%PDF-1.4 and no more", "damaged"),
    ],
    ids=["empty", "postscript", "half a jpeg", "half a pdf"],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(PictureError, match=rf"bad\.jpg .*{cause}"):
        open_picture(tmp_path / "bad.jpg")


def test_phone_sized_photos_pass_and_larger_ones_are_refused(monkeypatch):
    photo = saved(Image.new("L", (16320, 12240), 90), "JPEG")
    assert open_picture(photo, at_least=200).info["full_size"] == (16320, 12240)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 10**8)
    with pytest.raises(PictureError, match="over 100 megapixels"):
        open_picture(photo)


def test_folders_list_their_pictures_as_a_person_would(tmp_path):
    for name in ("p10.JPG", "p2.png", "sub/a.heic", "b.pdf", "notes.txt", "._p2.png", "__MACOSX/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_pictures([tmp_path])] == ["p2.png", "p10.JPG", "a.heic"]
    assert find_pictures([tmp_path], pdf=True)[0].name == "b.pdf"
    with pytest.raises(GlassnetError, match="does not exist"):
        find_pictures([tmp_path / "typo"])


def test_odd_exif_does_not_cost_a_good_picture():
    # Orientation 6, and a resolution written as text where a fraction belongs.
    entries = struct.pack("<HHI4s", 0x112, 3, 1, b"\6") + struct.pack("<HHI4s", 0x11A, 2, 3, b"72")
    odd = b"Exif\0\0II*\0\x08\0\0\0\2\0" + entries + bytes(4)
    image = Image.fromarray(RAMP)
    np.testing.assert_array_equal(open_picture(saved(image, "PNG", exif=odd)), np.rot90(RAMP, -1))
    np.testing.assert_array_equal(open_picture(saved(image, "PNG", exif=b"Exif\0\0rubbish!!!")), RAMP)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_turns_as_pillow_turns_it_and_only_once(orientation):
    data = saved(Image.fromarray(RAMP), "PNG", exif=turned(orientation))
    upright = open_picture(data)
    np.testing.assert_array_equal(upright, ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    np.testing.assert_array_equal(open_picture(upright), upright)
    assert upright.info["full_size"] == upright.size


@pytest.mark.parametrize("white", [1, 255])
def test_a_slight_overshoot_does_not_darken_an_array(white):
    array = np.array([[0, 0.2, 1, 1.002]]) * white
    assert np.asarray(open_picture(array)).tolist() == [[0, 51, 255, 255]]


def test_what_is_no_picture_is_called_so():
    with pytest.raises(PictureError, match="is a list"):
        open_picture([[0, 1], [1, 0]])


def test_a_model_of_four_channels_gets_the_alpha():
    assert resized(Image.new("RGB", (5, 5), (1, 2, 3)), (1, 1, 4)).tolist() == [[[1, 2, 3, 255]]]
    with pytest.raises(GlassnetError, match="7 channels"):
        resized(Image.new("L", (5, 5)), (1, 1, 7))


def pdf_form(value):
    """A page of 200 x 100 points, with one text field in its right half."""
    return b"""%%PDF-1.4
1 0 obj <</Type/Catalog /Pages 2 0 R /AcroForm <</Fields [4 0 R] /NeedAppearances true>>>> endobj
2 0 obj <</Type/Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type/Page /Parent 2 0 R /MediaBox [0 0 200 100] /Annots [4 0 R]>> endobj
4 0 obj <</Type/Annot /Subtype/Widget /FT/Tx /T (total) /V (%s) /F 4 /Rect [100 30 190 70]
          /DA (/Helv 24 Tf 0 g)>> endobj
trailer <</Root 1 0 R>>""" % value.encode()


def test_a_pdf_forms_filled_field_is_drawn_on_plain_paper():
    filled, empty = (np.asarray(open_picture(pdf_form(value)).convert("L")) for value in ("4711", ""))
    assert empty.min() == 255
    left, right = np.array_split(filled < 128, 2, axis=1)
    assert not left.any() and right.sum() > 1000
    assert filled[90, 520] == 255  # inside the field, which viewers tint
