"""Copy the figures that figures.md shows from a folder of results: refresh.py RESULTS."""

import re
import sys
from pathlib import Path

from PIL import Image

HERE, SHRINK, COLOURS = Path(__file__).parent, 0.75, 128

for study, name in re.findall(r"images/(\w+)-(\w+)\.png", (HERE.parent / "figures.md").read_text("utf-8")):
    image = Image.open(Path(sys.argv[1], study, "figures", f"{name}.png")).convert("RGB")
    small = image.resize(
        (round(SHRINK * image.width), round(SHRINK * image.height)), Image.Resampling.LANCZOS
    )
    small.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        HERE / f"{study}-{name}.png", optimize=True
    )
