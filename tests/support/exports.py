"""Writes tables and case files into memory."""

import io

from evalplatform.core.tables.writing import write_table
from evalsets.files import write_cases


def table_bytes(table, file_type):
    file = io.BytesIO()
    write_table(table, file_type, file)
    return file.getvalue()


def case_file_bytes(cases, file_type):
    file = io.BytesIO()
    write_cases(cases, file_type, file)
    return file.getvalue()
