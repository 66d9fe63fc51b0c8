"""Measure how the time and memory of reading a statement grow with its length.

python benchmarks/tables.py csv 2000 20000
"""

import argparse
import csv
import random
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from io import BytesIO, StringIO
from multiprocessing import get_context

from askhop.features.documents.reading import parse_file


def write_statement(kind: str, length: int) -> bytes:
    rng, rows = random.Random(1), [["Date", "Payee", "Kind", "Amount"]]
    for number in range(length):
        day = date(2020, 1, 1) + timedelta(number // 20)
        rows.append(
            [f"{day:%d/%m/%Y}", f"Shop no. {rng.randrange(500)}", rng.choice("DC"), f"{rng.uniform(1, 900):.2f}"]
        )
    if kind == "csv":
        csv.writer(text := StringIO()).writerows(rows)
        return text.getvalue().encode()
    if kind == "xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(file := BytesIO())
        return file.getvalue()
    import typst

    head, *body = (",".join(f'"{cell}"' for cell in row) for row in rows)
    return typst.compile(f"#table(columns: 4, table.header({head}), {','.join(body)})".encode())


def measure(name: str, data: bytes) -> str:
    start = time.process_time()
    rows = parse_file(name, data).tables[0].info.row_count
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{rows:,} rows: {time.process_time() - start:.1f} s of CPU, {megabytes:.0f} MB at the peak"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["csv", "xlsx", "pdf"])
    parser.add_argument("lengths", type=int, nargs="+")
    arguments = parser.parse_args()
    for length in arguments.lengths:
        # Each step gets a fresh process, as an upload does.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            data = pool.submit(write_statement, arguments.kind, length).result()
            print(pool.submit(measure, f"statement.{arguments.kind}", data).result())


if __name__ == "__main__":
    main()
