"""This module finds the pictures and charts in a PDF's pages, and draws pages for a model. It runs in a child."""

from collections.abc import Sequence
from ctypes import c_float
from io import BytesIO
from itertools import islice, pairwise

import pypdfium2 as pdfium

PAGE_PIXELS = 1500
"""A page's longer side gets this many pixels. Most servers scale a larger picture down."""
MIN_SHARE = 0.02
"""A picture that covers less of its page is taken for a logo or an icon."""
MIN_SLANT = 80
"""A page has a drawing if its lines and curves run this many points across and up at once, as no table's do."""
MIN_BARS = 3
MAX_OBJECTS, MAX_POINTS = 3000, 20_000


def count_pictures(page: pdfium.PdfPage) -> int:
    """Count a page's pictures. Whatever is drawn there in lines, curves or bars counts as one more."""
    images = [one.get_bounds() for one in islice(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]), MAX_OBJECTS)]
    least = MIN_SHARE * page.get_width() * page.get_height()
    paths = list(islice(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH]), MAX_OBJECTS))
    large = sum(bool((right - left) * (top - bottom) >= least) for left, bottom, right, top in images)
    return large + (_has_bars(paths) or _has_slants(paths))


def draw_pages(data: bytes, numbers: Sequence[int]) -> tuple[dict[int, bytes], int]:
    """Return a JPEG of each of these pages that the PDF has, and the number of its pages."""
    document, pictures = pdfium.PdfDocument(data), {}
    document.init_forms()
    for number in numbers:
        if 1 <= number <= len(document):
            page = document[number - 1]
            picture = page.render(scale=PAGE_PIXELS / max(page.get_size())).to_pil().convert("RGB")
            picture.save(file := BytesIO(), "JPEG", quality=85)
            pictures[number] = file.getvalue()
    return pictures, len(document)


def _has_bars(paths: Sequence[pdfium.PdfObject]) -> bool:
    """Say whether boxes of one thickness and several lengths start from one line, upright or lying."""
    lengths: dict[tuple[str, int, int], set[int]] = {}
    for left, bottom, right, top in (path.get_bounds() for path in paths):
        width, height = round(right - left), round(top - bottom)
        if min(width, height) > 3:
            lengths.setdefault(("upright", round(bottom), width), set()).add(height)
            lengths.setdefault(("lying", round(left), height), set()).add(width)
    return any(len(found) >= MIN_BARS for found in lengths.values())


def _has_slants(paths: Sequence[pdfium.PdfObject]) -> bool:
    steps = (pair for path in paths for pair in pairwise(_list_points(path)))
    slants = (min(abs(x - x0), abs(y - y0)) for (x0, y0, _), (x, y, is_drawn) in islice(steps, MAX_POINTS) if is_drawn)
    return sum(slants) >= MIN_SLANT


def _list_points(path: pdfium.PdfObject) -> list[tuple[float, float, bool]]:
    """List a path's points, each with whether a line is drawn to it."""
    matrix, x, y, points = path.get_matrix(), c_float(), c_float(), []
    for position in range(min(pdfium.raw.FPDFPath_CountSegments(path), MAX_POINTS)):
        segment = pdfium.raw.FPDFPath_GetPathSegment(path, position)
        pdfium.raw.FPDFPathSegment_GetPoint(segment, x, y)
        across, up = matrix.on_point(x.value, y.value)
        points.append((across, up, pdfium.raw.FPDFPathSegment_GetType(segment) != pdfium.raw.FPDF_SEGMENT_MOVETO))
    return points
