"""The array type that the suite passes around."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
