"""Each feature has one module or folder here, and `askhop.app` lists them."""
