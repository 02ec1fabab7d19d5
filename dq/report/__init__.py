"""Reports for people and for CI. Each one's libraries load only when it is asked for."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dq.api.result import Result
    from dq.config import Project


def project_html(project: "Project", dataset_name: str | None = None, values: bool = False) -> str:
    """One offline page. Without `values`, it shows no metric that could reveal a cell."""
    from dq.report import project_page

    return project_page.report_of(project, dataset_name, values).html()


def check_html(result: "Result", title: str) -> str:
    from dq.report import check_page

    return check_page.html(result, title)


def junit_xml(result: "Result", title: str) -> str:
    from dq.report import junit

    return junit.xml(result, title)


def check_error_html(cause: str, title: str) -> str:
    """For a check that could not run."""
    from dq.report import check_page

    return check_page.error_html(cause, title)


def junit_error_xml(cause: str, title: str) -> str:
    from dq.report import junit

    return junit.error_xml(cause, title)
