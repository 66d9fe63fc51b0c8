"""Erasing what people ask to have erased or what is too old, and keeping forgotten facts from coming back."""
