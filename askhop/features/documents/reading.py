"""Reads a file of any format, within limits."""

from askhop.core.translator import Failure
from askhop.features.documents.parsed_file import ParsedFile
from askhop.features.documents.parsing import parse_file
from askhop.runtime.child_process import ChildError, LimitExceeded, run_in_child


def check_size(name: str, size: int, megabytes: int) -> None:
    """Raises a Failure for a file that is not worth fetching."""
    if size > megabytes * 2**20:
        raise Failure("document_large", name=name, megabytes=megabytes)


async def read_document(name: str, data: bytes, megabytes: int, *, seconds: float = 60) -> ParsedFile:
    """What the file holds, or a Failure that names the cause."""
    check_size(name, len(data), megabytes)
    if not data:
        raise Failure("document_empty", name=name)
    try:
        return await run_in_child(parse_file, name, data, seconds=seconds)
    except LimitExceeded:
        raise Failure("document_costly", name=name) from None
    except ChildError:
        # Given a damaged file, a parser may raise anything.
        raise Failure("document_broken", name=name) from None
