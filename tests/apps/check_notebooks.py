"""`make test-notebooks`: each notebook runs in a real kernel, and shows what it promises."""

import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
SHOWN = {
    "1": ["image/png", "&lt;svg", "emergency number"],
    "2": ["Possible explanation", "check_stop"],
    "3": ["Metal fume fever", "site.kb:", "emergency number", "feever"],
    "4": ["image/png", "Do you have s"],
}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit notebooks without outputs"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": FOLDER}}).execute()
    nbformat.write(notebook, tmp_path / path.name)
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert [words for words in SHOWN[path.name[0]] if words not in outputs] == []
