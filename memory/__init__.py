"""What askhop stores. This package never calls a model."""
