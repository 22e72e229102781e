import csv
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from glassnet import GlassnetError
from glassnet.apps.cli import gradcheck, plot, report, show

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_layer.py"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, softmax, digits):
    monkeypatch.chdir(tmp_path)
    softmax.save("m.safetensors")
    Image.fromarray(255 - digits.test.inputs[0, ..., 0]).resize((200, 200)).save("digit.png")


def run(module, *arguments):
    return CliRunner().invoke(module.command, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["curves", "m.safetensors", "--test"], "test"),
        (["weights", "m.safetensors", "--class", "3"], "1 output"),
        (["landscape", "m.safetensors", "sample", "--grid", "5"], "a valley"),
        (["landscape", "m.safetensors", "sample", "--grid", "5", "--pair", "1.W[0, 3] 1.W[1, 3]"], "trough"),
        (["landscape", "m.safetensors", "sample", "--grid", "5", "--run"], "principal directions"),
        (
            ["landscape", "m.safetensors", "sample", "--grid", "5", "--start", "-1,2", "--paths", "none"],
            "-1,2",
        ),
        (["map", "m.safetensors", "sample", "--points", "50"], "50 examples"),
        (["rates", "sample", "--recipe", "softmax", "--steps", "10"], "the rate to try"),
        (["why", "m.safetensors", "digit.png"], "speaks most for"),
        (["cost", "--width", "2", "--depth", "1"], "backpropagation"),
        (["health", "m.safetensors", "sample"], "1 Dense"),
        (["mistakes", "m.safetensors", "sample"], "commonest errors"),
    ],
)
def test_each_plot_prints_its_findings_and_writes_a_figure(arguments, words):
    result = run(plot, *arguments)
    assert words in result.stdout
    assert result.stderr == f"Wrote {arguments[0]}.png\n"
    assert Image.open(f"{arguments[0]}.png").convert("L").getextrema()[0] < 100


def test_doubted_labels_are_listed(digits):
    run(plot, "labels", "m.safetensors", "sample", "--list", "doubted.csv")
    rows = list(csv.DictReader(Path("doubted.csv").read_text("utf-8-sig").splitlines()))
    assert rows
    assert all(
        row["looks_like"] != row["label"] == str(digits.train.labels[int(row["index"])]) for row in rows
    )


def test_a_closed_pipe_costs_no_figure(monkeypatch):
    def closed(view):
        raise BrokenPipeError

    monkeypatch.setattr("glassnet.apps.cli.figures.print_view", closed)
    with pytest.raises(BrokenPipeError):
        run(plot, "weights", "m.safetensors")
    assert Image.open("weights.png").width > 500


def test_no_file_is_replaced_unasked_and_a_failure_leaves_none():
    run(show, "--index", "0")
    assert run(show, "--index", "1").stderr == "Wrote samples-2.png\n"
    with pytest.raises(GlassnetError, match="exists already"):
        run(show, "--out", "samples.png")
    with pytest.raises(GlassnetError, match="no example"):
        run(show, "--index", "-1")
    with pytest.raises(GlassnetError, match=r"does not end in \.html"):
        run(report, "m.safetensors", "sample", "--out", "m.safetensors", "--force")
    with pytest.raises(GlassnetError, match=r"does not end in \.csv"):
        run(plot, "labels", "m.safetensors", "sample", "--list", "doubted.xlsx")
    assert sorted(path.name for path in Path().glob("samples*")) == ["samples-2.png", "samples.png"]


def test_report():
    assert "of the 1,000 examples" in run(report, "m.safetensors", "sample").stdout
    assert "<h1>m on sample</h1>" in Path("report.html").read_text("utf-8")


def test_gradcheck_has_an_exit_status():
    assert run(gradcheck, "--recipe", "softmax", "--out", "check.svg").exit_code == 0
    assert Path("check.svg").exists()
    assert run(gradcheck, "--network", str(EXAMPLE)).exit_code == 0
    Path("wrong.py").write_text(EXAMPLE.read_text().replace("return dy * s +", "return 1.01 * dy * s +"))
    result = run(gradcheck, "--network", "wrong.py")
    assert result.exit_code == 1
    assert "The gradient of x in 2 Swish is wrong" in result.stdout


def test_gradcheck_on_real_digits():
    result = run(
        gradcheck, "sample", "--model", "m.safetensors", "--weights", "1.W[406, 3]", "--step", "1e-12"
    )
    assert result.exit_code == 0 and "1.W[406,3]" in result.stdout and "h = 1e-12" in result.stdout
    assert "Every gradient is right" in run(gradcheck, "sample", "--out", "check.png").stdout
    assert Path("check.png").exists()
