"""Redraw the gallery: `python docs/gallery/build.py [NAME ...]` runs the examples, or those named,
and keeps a small copy of each picture beside this file."""

import contextlib
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

GALLERY = Path(__file__).resolve().parent
EXAMPLES = GALLERY.parents[1] / "examples"
# With these, labels stay legible and a picture takes some tens of kilobytes.
LARGEST = (900, 500)
COLOURS = 256
# Refining the palette by k-means keeps bands out of slow gradients.
ROUNDS = 1


def shrink(picture: Path) -> None:
    with Image.open(picture) as image:
        small = image.convert("RGB")
    small.thumbnail(LARGEST, Image.Resampling.LANCZOS)
    small = small.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, ROUNDS, dither=Image.Dither.NONE)
    small.save(GALLERY / picture.name, optimize=True)


def draw(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        plt.close("all")
        shrink(Path(f"{name}.png"))
        for movie in Path().glob("*.gif"):
            shutil.copy(movie, GALLERY)


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for name in sys.argv[1:] or sorted(script.stem for script in EXAMPLES.glob("*.py")):
        print(f"== {name}")
        draw(name)
