"""The engine takes a turn from its accepted question to its stored answer. It names no feature and no tool."""
