"""Redraw the manual's plots, by running the guides and the papers' scripts."""

import contextlib
import re
import runpy
import shutil
import tempfile
from pathlib import Path

FIGURES = Path(__file__).resolve().parent

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for guide in sorted(FIGURES.parent.glob("guides/*.md")):
        exec("\n".join(re.findall(r"```python\n(.*?)```", guide.read_text("utf-8"), re.DOTALL)), {})
    for script in ("rank_and_stability.py", "genetic_example_3.py", "three_solvers.py"):
        runpy.run_path(str(FIGURES.parent / "examples" / script), run_name="__main__")
    for picture in Path().glob("*.png"):
        shutil.copy(picture, FIGURES)
