"""Case files and prompt files. Nothing here touches the database."""

from evalsets.files.columns import ROLES, Column
from evalsets.files.prompts import read_prompt
from evalsets.files.reading import CaseFile, read_cases
from evalsets.files.templates import refuse_nunjucks
from evalsets.files.writing import write_cases

__all__ = ["ROLES", "CaseFile", "Column", "read_cases", "read_prompt", "refuse_nunjucks", "write_cases"]
