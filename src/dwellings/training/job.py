"""One training, fully described. Equal jobs give equal models."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from dwellings.card import Lesson
from dwellings.geodata.ground import Split
from dwellings.recipes import Recipe
from dwellings.settings import Schema
from dwellings.sheets import Sheet


class Job(Schema):
    name: str
    recipe: Annotated[Recipe, Field(discriminator="kind")]
    seed: int
    split: Split
    lessons: list[Lesson]
    arrays: list[tuple[str, str, str]]  # for each lesson, its sheet's files in the prepared folder
    suggest_pct: float | None = None  # narrow the lessons to the cells that the base suggests

    def sheets(self, prepared: Path) -> list[Sheet]:
        return [Sheet(*(prepared / file for file in files)) for files in self.arrays]
