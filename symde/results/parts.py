"""Complex values, for files that hold only real ones."""

from typing import Any

import numpy as np


def real_parts(label: str, values: Any) -> dict[str, Any]:
    """Real values as they are, and complex ones as `re(label)` and `im(label)`."""
    if np.iscomplexobj(values):
        return {f"re({label})": values.real, f"im({label})": values.imag}
    return {label: values}
