"""This package erases what people ask to have erased or what is too old, and keeps forgotten facts from returning."""
