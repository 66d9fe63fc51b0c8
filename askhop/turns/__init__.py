"""A turn's life, from the accepted question to its stored answer."""
