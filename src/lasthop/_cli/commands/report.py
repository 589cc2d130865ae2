"""`lasthop report`"""

from lasthop._cli.lookup import find_run
from lasthop._cli.options import AsJson, RunName, Url
from lasthop._cli.output import print_json
from lasthop._diagnosis.reports.report import report_of, report_text


def report(run: RunName = None, as_json: AsJson = False, url: Url = None) -> None:
    """Print one redacted block about a run, to paste into a bug report."""
    data = report_of(find_run(url, run))
    if as_json:
        print_json(data)
    else:
        print(report_text(data))
