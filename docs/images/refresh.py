"""Copy the figures that the docs show from a folder of results: refresh.py RESULTS."""

import re
import sys
from pathlib import Path

from PIL import Image

HERE, SHRINK, COLOURS = Path(__file__).parent, 0.75, 128

pages = "".join(page.read_text("utf-8") for page in HERE.parent.glob("*.md"))
for study, name in re.findall(r"images/(\w+)-(\w+)\.png", pages):
    if not (path := Path(sys.argv[1], study, "figures", f"{name}.png")).exists():
        continue
    image = Image.open(path).convert("RGB")
    small = image.resize(
        (round(SHRINK * image.width), round(SHRINK * image.height)), Image.Resampling.LANCZOS
    )
    small.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        HERE / f"{study}-{name}.png", optimize=True
    )
