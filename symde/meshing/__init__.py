"""From a shape to curved triangles or tetrahedra."""
