import importlib.resources
import re
import shutil


def test_the_readme(root):
    shutil.copytree(root / "examples/sensors", ".", dirs_exist_ok=True)
    examples = re.findall(r"```python\n(.*?)```", (root / "python/README.md").read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_it_is_typed_and_has_the_licences():
    assert (importlib.resources.files("otstream") / "py.typed").is_file()
    assert "gonum.org" in (importlib.resources.files("_otstream_program") / "bin/THIRD-PARTY.txt").read_text()
