"""This module decides which of the files that a run wrote are sent or kept, and tells the model."""

from collections.abc import Mapping, Sequence

from askhop.core.records import File
from askhop.core.strings import clip
from askhop.engine.outgoing_files import MAX_MEGABYTES, clean_name

MAX_FILES = 20
"""One call may send so many files, and keep as many more."""


def choose_outputs(written: Mapping[str, bytes], earlier: Sequence[File]) -> tuple[list[File], list[str]]:
    """Return the files to attach, and notes that say what became of each. `earlier` are the turn's files so far."""
    sent = {file.name for file in earlier if file.role == "sent"}
    chosen: dict[str, File] = {}
    dropped: dict[str, list[str]] = {}
    for path in sorted(written, key=lambda path: not path.startswith("outputs/")):
        name, data, is_output = clean_name(path.removeprefix("outputs/")), written[path], path.startswith("outputs/")
        # A file that is on its way to the user may be corrected where it lies.
        file = File(name, data, "sent" if is_output or name in sent else "kept", overwrites=True)
        twin = chosen.get(name.casefold())
        if twin and twin.data == data:
            continue
        if twin:
            reason = "another file's name is too like its own"
        elif not data:
            reason = "it is empty"
        elif len(data) > MAX_MEGABYTES * 10**6:
            reason = f"it is over {MAX_MEGABYTES} MB"
        elif "/" in path and not is_output:
            reason = "it is in a folder other than outputs/"
        elif sum(other.role == file.role for other in chosen.values()) == MAX_FILES:
            reason = f"the limit is {MAX_FILES} files a call, so put them in a zip file"
        else:
            chosen[name.casefold()] = file
            continue
        dropped.setdefault(reason, []).append(path)
    notes = []
    for role, opening in (("sent", "Going to the user with your answer"), ("kept", "Kept, and not sent")):
        if names := [f"{file.name} ({len(file.data):,} bytes)" for file in chosen.values() if file.role == role]:
            notes.append(f"{opening}: {', '.join(names)}.")
    notes += [f"Neither sent nor kept, since {why}: {clip(', '.join(paths), 400)}." for why, paths in dropped.items()]
    return list(chosen.values()), notes
