"""How the model learns and routes."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class ModelSettings(BaseModel):
    target_precision: float = Field(
        default=0.95, gt=0, lt=1, description="The share of `auto` answers that must be right."
    )
    half_life_days: float = Field(
        default=730.0, gt=0, description="A label's weight halves in this time. `inf` switches decay off."
    )
    formula: Literal["combiner", "paper"] = Field(
        default="combiner", description="`paper` scores with the noisy-or of the TopCat paper."
    )

    def model_options(self) -> dict[str, Any]:
        """The keyword arguments for `Model`."""
        return {name: getattr(self, name) for name in ModelSettings.model_fields}
