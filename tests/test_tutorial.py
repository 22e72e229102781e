"""examples/tutorial.ipynb runs in a real kernel, and what its text says is so."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


def test_the_tutorial(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples" / "tutorial.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    def outputs(words):
        [cell] = [cell for cell in notebook.cells if cell.cell_type == "code" and words in cell.source]
        return cell.outputs

    for view in ("weight_pictures", "sweep_rates", "data_map", "why_this_answer"):
        assert "image/png" in outputs(view)[-1].data
    *printed, accuracy = outputs("trainer.step")
    costs = [float(cost) for cost in re.findall(r"cost (\S+)", "".join(each.text for each in printed))]
    assert len(costs) == 5 and costs == sorted(costs, reverse=True)
    assert float(accuracy.data["text/plain"]) == pytest.approx(0.91, abs=0.015)
    corner, centre = map(float, re.findall(r"\d\.\d+", outputs("trainer.gradients")[0].text))
    assert centre > 3 * corner
    assert outputs(".predict(")[-1].data["text/plain"].startswith("{'3'")
    assert outputs("glassnet.read(")[-1].data["text/plain"] == "'2047'"
