"""Reasons for a score, and the case file of an alert. See docs/investigations.md."""

from fraudlab.explain.case import CaseFile, case_file
from fraudlab.explain.index import CaseIndex, index_cases
from fraudlab.explain.page import case_page, case_section, save_case, show_case
from fraudlab.explain.sentences import sentences

__all__ = [
    "CaseFile",
    "CaseIndex",
    "case_file",
    "case_page",
    "case_section",
    "index_cases",
    "save_case",
    "sentences",
    "show_case",
]
