"""The report of a project: an overview, and a section for each dataset."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from dq.config import Dataset, Project
from dq.core.errors import DqError, unexpected
from dq.notify.wording import command
from dq.operations.standing import STATES, Standing
from dq.pipeline.failure import FAILURES
from dq.report import bands, squares
from dq.report.dataset_page import DatasetSection, section_of
from dq.report.page import Pages

SectionOf = Callable[[Dataset, Pages, bool, int], DatasetSection]


@dataclass(frozen=True)
class ProjectReport:
    title: str
    sections: Sequence[DatasetSection]  # Worst first.
    values: bool

    def html(self) -> str:
        plotly = Markup(get_plotlyjs())
        return Pages().render("project.html", looks=squares.LOOKS, plotly=plotly, **vars(self))


def report_of(
    project: Project, dataset_name: str | None, values: bool, make: SectionOf = section_of
) -> ProjectReport:
    datasets, pages = project.chosen(dataset_name), Pages()
    most_bands = bands.MOST_BANDS // max(len(datasets), 1)
    sections = [_section(make, dataset, pages, values, most_bands) for dataset in datasets]
    sections.sort(key=lambda each: (STATES.index(each.standing.state), each.has_moved_on))
    return ProjectReport(dataset_name or os.path.basename(project.folder), sections, values)


def _section(
    make: SectionOf, dataset: Dataset, pages: Pages, values: bool, most_bands: int
) -> DatasetSection:
    """A dataset that cannot be read must not hide the others."""
    try:
        return make(dataset, pages, values, most_bands)
    except FAILURES as error:
        if not isinstance(error, DqError) and os.environ.get("DQ_DEBUG"):
            raise
        cause = str(error) if isinstance(error, DqError) else unexpected(error)
        again = command("run", dataset.name)
        return DatasetSection(Standing(dataset.name, "broken", None, cause, again))
