from pathlib import Path

from tools.reference import PAGES

for name, page in PAGES.items():
    (Path(__file__).parents[2] / "docs" / name).write_text(page())
