"""The `model` kind: fitted parameters that the service runs one step ahead."""

from typing import Annotated

from pydantic import Field

from scoring.models.base import Cost, Model
from scoring.models.compartmental.model import Compartmental
from scoring.models.ets import Ets
from scoring.models.exponential_smoothing import ExponentialSmoothing
from scoring.models.glm import Glm
from scoring.models.sarimax import Arima, Sarimax
from scoring.models.unobserved_components import UnobservedComponents

ModelKind = Annotated[
    Sarimax | Arima | UnobservedComponents | ExponentialSmoothing | Ets | Glm | Compartmental,
    Field(discriminator="type"),
]

__all__ = ["Cost", "Model", "ModelKind"]
