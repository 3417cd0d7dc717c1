"""What a solve leaves for one that starts from it: its mesh, and the space that it needed."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from torch import nn

from symde.compiler.form import Form
from symde.meshing.bisection import Mesh
from symde.meshing.coarse import Coarse
from symde.training.fitted.space import Space
from symde.training.warm import Start

# Patches are never joined, so a space is given up once it is this much larger than when it was new.
GROWTH = 1.5


@dataclass(frozen=True)
class Past:
    """`first` is the size of the last space that was refined from the coarse mesh."""

    recipe: object
    coarse: Coarse
    mesh: Mesh
    degree: int
    size: int
    first: int

    def suits(self, space: Space) -> bool:
        """Whether its refined mesh may take the place of a coarse one, which may have cracks."""
        is_same = np.array_equal(self.mesh.coarse.cells, space.mesh.coarse.cells)
        return is_same and self.size <= GROWTH * self.first


PASTS: WeakKeyDictionary[nn.Module, Past] = WeakKeyDictionary()


def past_of(start: Start | None, form: Form) -> Past | None:
    past = PASTS.get(getattr(start.network, "inner", start.network)) if start else None
    return past if past and past.recipe == form.mesh else None
