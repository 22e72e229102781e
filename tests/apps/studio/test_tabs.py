"""Each tab from end to end, in a browser."""

import base64
import csv
import multiprocessing
import re

import onnx
import pytest

import glassnet
from glassnet.apps.studio import tasks
from glassnet.apps.studio.jobs import Line, Stopped
from glassnet.training.run_state import is_unfinished

expect = pytest.importorskip("playwright.sync_api", reason="needs Playwright and a browser").expect
expect.set_options(timeout=120_000)
SEVEN = [(250, 80), (320, 78), (380, 80), (350, 160), (315, 250)]
MARKUP = "<img src=x onerror=alert(1)>.png"
CHART = "document.querySelector('#cost canvas').toDataURL()"


def draw(page, points):
    box = page.locator("#pad canvas").bounding_box()
    scale = box["width"] / 640
    for place, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * scale, box["y"] + y * scale, steps=3)
        if place == 0:
            page.mouse.down()
    page.mouse.up()


def hand_over(page, how, selector, name, content):
    """Drops or pastes a file."""
    page.locator(selector).first.evaluate(
        """(target, [how, name, content]) => {
            const data = new DataTransfer();
            data.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
            const settings = {bubbles: true, dataTransfer: data, clipboardData: data};
            target.dispatchEvent(new (how === "drop" ? DragEvent : ClipboardEvent)(how, settings));
        }""",
        [how, name, base64.b64encode(content).decode()],
    )


def choose(page, button, **files):
    with page.expect_file_chooser() as chooser:
        button.click()
    chooser.value.set_files(
        [{"name": f"{n}.png", "mimeType": "image/png", "buffer": b} for n, b in files.items()]
    )


def test_draw(studio, page):
    page.goto(studio.address)
    expect(page.locator("#draw-confidence")).to_have_text("The answer appears here")
    draw(page, SEVEN)
    expect(page.locator("#draw-text")).to_have_text("7")
    expect(page.get_by_alt_text("What the network saw")).to_be_visible()
    assert page.locator("#layers img").count() >= 4
    before = page.locator("#layers img").nth(1).get_attribute("src")
    draw(page, [(x + 170, y) for x, y in SEVEN])
    expect(page.locator("#draw-text")).to_have_text("77")
    assert page.locator("#layers img").nth(1).get_attribute("src") != before
    page.reload()
    expect(page.locator("#draw-text")).to_have_text("77")
    page.keyboard.press("Control+z")
    expect(page.locator("#draw-text")).to_have_text("7")
    page.keyboard.press("Escape")
    expect(page.locator("#layers img")).to_have_count(0)


def test_draw_with_a_finger_on_a_phone(studio, browser):
    with browser.new_context(viewport={"width": 360, "height": 720}, has_touch=True) as context:
        page = context.new_page()
        page.goto(studio.address)
        expect(page.locator("#draw-confidence")).not_to_be_empty()
        box, touch = page.locator("#pad canvas").bounding_box(), context.new_cdp_session(page)
        for place, (x, y) in enumerate(SEVEN):
            point = {"x": box["x"] + x * box["width"] / 640, "y": box["y"] + y * box["width"] / 640}
            touch.send(
                "Input.dispatchTouchEvent",
                {"type": "touchMove" if place else "touchStart", "touchPoints": [point]},
            )
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(page.locator("#draw-text")).to_have_text("7")
        for tab in ("Read", "Train", "Draw"):
            page.get_by_role("link", name=tab, exact=True).click()
            expect(page.locator(f"[data-tab={tab.lower()}]")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_read_review_by_keyboard_and_teach(studio, page, written):
    truth = ["40", "70", "283", "96", "58", "204"]
    page.goto(f"{studio.address}#read")
    expect(page.locator("#read-count")).to_have_text("No numbers yet")
    hand_over(page, "drop", "#sheet", MARKUP, written(*truth))
    expect(page.locator("#entries tr")).to_have_count(6)
    expect(page.locator("#sheet rect")).to_have_count(6)
    assert page.locator("#read-page").inner_text() == MARKUP
    states = page.locator("#entries tr").evaluate_all("rows => rows.map(row => row.className)")
    assert states == sorted(states, reverse=True)  # unsure before sure

    page.keyboard.type("no")
    page.keyboard.press("Enter")
    expect(page.locator("#messages")).to_contain_text("'no' is not a number")
    expect(page.locator("#entries input").first).to_be_focused()
    for _ in truth:
        row = int(re.search(r"row (\d+)", page.locator("input:focus").get_attribute("aria-label"))[1])
        page.keyboard.type(truth[row - 1])
        page.keyboard.press("Enter")
    expect(page.locator("#entries tr.checked")).to_have_count(6)
    expect(page.locator("#read-count")).to_have_text("6 numbers, none to check")

    second = page.context.new_page()
    second.goto(f"{studio.address}#read")
    expect(second.locator("#entries tr.checked")).to_have_count(6)
    with second.expect_download() as download:
        second.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["text"] for row in rows] == truth
    second.close()

    page.get_by_role("button", name="Teach the reader").click()
    expect(page.locator("#teach-scores")).to_contain_text(
        re.compile(r"Of 1 set aside, \d right before and \d after"), timeout=600_000
    )
    is_kept = "taught reader" in page.locator("#teach-scores").inner_text()
    assert (studio.folder / "reader.safetensors").exists() == is_kept


def test_read_by_pasting_and_from_the_camera(studio, page, written):
    page.goto(f"{studio.address}#read")
    expect(page.locator("#read-count")).not_to_be_empty()
    hand_over(page, "paste", "body", "pasted.png", written("41"))
    expect(page.locator("#read-page option:checked")).to_have_text("pasted.png")
    expect(page.locator("input:focus")).to_have_value("41")
    page.keyboard.type("47")
    page.reload()  # in the middle of typing
    studio.until("pages", lambda pages: pages[-1]["entries"][0]["checked"] == "47")
    page.locator("#read-camera").click()
    page.get_by_role("button", name="Take photo").click()
    expect(page.locator("#read-page option:checked")).to_have_text("camera.jpg")
    expect(page.locator("#sheet video")).to_be_hidden()


def test_read_a_real_photo_of_a_table(studio, page, shared_data):
    photo = sorted((shared_data / "sheets").glob("*.jpg"))[0]
    page.goto(f"{studio.address}#read")
    expect(page.locator("#read-count")).not_to_be_empty()
    with page.expect_file_chooser() as chooser:
        page.locator("#read-choose").click()
    chooser.value.set_files(photo)
    expect(page.locator("#read-page option:checked")).to_have_text(photo.name)
    boxes = page.locator("#sheet rect").evaluate_all(
        "boxes => boxes.map(box => [box.x, box.y].map(at => at.baseVal.value))"
    )
    numbers = glassnet.read(photo).numbers
    assert len(numbers) > 10
    assert boxes[: len(numbers)] == [list(number.box[:2]) for number in numbers]


def until_redrawn(page, before):
    for _ in range(1200):
        if page.evaluate(CHART) != before:
            return
        page.wait_for_timeout(100)
    pytest.fail("the curves did not change")


def train(page, recipe, **fields):
    page.get_by_label("Recipe").select_option(recipe)
    for name, value in fields.items():
        page.locator(f"[name={name}]").fill(value)
    page.get_by_role("button", name="Train", exact=True).click()


def test_train_stop_try_and_download(studio, page):
    page.goto(f"{studio.address}#train")
    expect(page.get_by_label("Data")).to_have_value("sample")
    train(page, "softmax", epochs="20000", lr="0.5", momentum="0.5")
    weights = page.locator("#weights img")
    expect(weights).to_have_count(10)
    expect(weights.first).not_to_have_attribute("src", weights.first.get_attribute("src"))
    drawn = page.evaluate(CHART)
    until_redrawn(page, drawn)

    page.get_by_role("link", name="Draw").click()  # It answers while the run goes on.
    expect(page.locator("#draw-confidence")).not_to_be_empty()
    draw(page, SEVEN)
    expect(page.locator("#draw-text")).to_have_text("7")
    page.goto(f"{studio.address}#train")
    page.reload()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Continue")).to_be_visible()
    stopped = glassnet.load_model(studio.folder / "runs" / "sample-softmax-1.safetensors")
    assert is_unfinished(stopped)
    assert (stopped.record["recipe"]["lr"], stopped.record["recipe"]["momentum"]) == (0.5, 0.5)

    train(page, "fast", epochs="3")
    run = page.get_by_role("article", name="sample-fast-1")
    expect(run).to_contain_text(re.compile(r"9\d\.\d% right on 1,000 unseen"))
    overlaid = page.evaluate(CHART)
    page.get_by_label("Draw the curves of sample-softmax-1").uncheck()
    until_redrawn(page, overlaid)
    for link, load in (("Model file", glassnet.load_model), ("ONNX file", onnx.checker.check_model)):
        with page.expect_download() as download:
            run.get_by_role("link", name=link).click()
        load(str(download.value.path()))
    run.get_by_role("button", name="Write report").click()
    with page.expect_popup() as report:
        run.get_by_role("link", name="Open report").click(timeout=240_000)
    expect(report.value.locator("h1")).to_have_text("sample-fast-1")
    expect(report.value.locator("header")).to_have_css("color", "rgb(255, 255, 255)")
    run.get_by_role("button", name="Try it").click()
    expect(page.locator("#chances-title")).to_have_text("Each class's chance")
    expect(page.locator("#draw-text")).to_have_text("7")


def test_train_on_classes_from_files_and_the_camera(studio, page, written):
    page.goto(f"{studio.address}#train")
    page.get_by_label("Data").select_option("classes")
    for name in ("a/b", "paper &amp; ink", "camera"):
        page.get_by_label("A new class's name").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#messages" if "/" in name else "#classes")).to_contain_text(name)
    paper, camera = (
        page.get_by_role("article", name=name, exact=True) for name in ("paper &amp; ink", "camera")
    )
    choose(
        page, paper.get_by_role("button", name="Add pictures"), **{f"p{n}": written(str(n)) for n in range(9)}
    )
    hand_over(page, "drop", "[aria-label^=paper]", MARKUP, written("9"))
    expect(paper).to_contain_text("10 pictures")
    page.locator("#class-camera").click()
    camera.get_by_role("button", name="Hold to record").hover()
    page.mouse.down()
    expect(camera).to_contain_text(re.compile(r"\d\d pictures"))
    page.mouse.up()
    assert glassnet.load_data(studio.folder / "classes").classes == ("camera", "paper &amp; ink")

    train(page, "softmax", epochs="20")
    page.get_by_role("article", name="classes-softmax-1").get_by_role("button", name="Try it").click()
    page.locator("#draw-camera").click()
    expect(page.locator("#draw-text")).to_have_text("camera")
    hand_over(page, "drop", "#pad", "new.png", written("5", hand=3))
    expect(page.locator("#draw-text")).to_have_text("paper &amp; ink")


def test_a_page_that_arrives_disturbs_no_typing(studio, page, written):
    studio.ask("POST", "pages", written("58", hand=5), name="early.png")
    page.goto(f"{studio.address}#read")
    field = page.get_by_label("early.png, row 1, column 1")
    field.focus()
    page.keyboard.type("3")
    studio.ask("POST", "pages", written("96", hand=5), name="late.png")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_label("late.png, row 1, column 1")).to_be_attached()
    page.keyboard.type("2")
    expect(field).to_have_value("32")


@pytest.mark.parametrize(
    ("folders", "counts"),
    [
        (["cat/2023", "cat/2024", "dog/2023"], {"cat": 2, "dog": 1}),
        (
            ["all/seg_train/ant", "all/seg_train/bee/old", "all/test/ant", "all/unsorted"],
            {"ant": 2, "bee": 1},
        ),
        (["train/steam", "car", "bus"], {"train": 1, "car": 1, "bus": 1}),
    ],
)
def test_a_folder_of_classes_is_read_as_the_command_reads_it(
    studio, page, written, tmp_path, folders, counts
):
    for own in studio.ask("GET", "classes").json():
        studio.ask("DELETE", "classes", **{"class": own["name"]})
    for number, folder in enumerate(folders):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.png").write_bytes(written(str(number)))
    page.goto(f"{studio.address}#train")
    page.get_by_label("Data").select_option("classes")
    with page.expect_file_chooser() as chooser:
        page.locator("#class-folder").click()
    chooser.value.set_files(tmp_path)
    found = studio.until("classes", lambda classes: sum(own["count"] for own in classes) == 3)
    assert {own["name"]: own["count"] for own in found} == counts
    assert ("Left out" in page.locator("#messages").inner_text()) == (len(folders) > 3)


def test_a_run_stopped_before_it_has_a_model_says_so_and_continues(studio, page):
    (studio.folder / "runs").mkdir(exist_ok=True)
    asked = {"data": "sample", "options": {"recipe": "softmax", "lr": 0.125}, "started": 0}
    ours, theirs = multiprocessing.Pipe()
    ours.send("stop")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped):
        line = Line(theirs)
        patch.setattr(tasks, "train", lambda *_, **__: line.step("Looking at pictures", 1, 2))
        tasks.train_run(line, "sample", path := studio.folder / "runs" / "early.safetensors", asked)
    page.goto(f"{studio.address}#train")
    run = page.get_by_role("article", name="early")
    expect(run).to_contain_text("There is no model yet")
    run.get_by_role("button", name="Continue").click()
    expect(run).to_contain_text("right on 1,000 unseen")
    expect(run).not_to_contain_text("no model yet")
    assert glassnet.load_model(path).record["recipe"]["lr"] == 0.125


def test_a_page_that_is_added_again_shows_its_new_crops(studio, page, written):
    studio.ask("POST", "pages", picture := written("63", hand=7), name="again.png")
    page.goto(f"{studio.address}#read")
    crop = page.locator("tr:has([aria-label^='again.png']) img")
    before = crop.get_attribute("src")
    studio.ask("DELETE", "pages", page=studio.ask("GET", "pages").json()[-1]["id"])
    studio.ask("POST", "pages", picture, name="again.png")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(crop).not_to_have_attribute("src", before)  # which the browser would answer from its cache
