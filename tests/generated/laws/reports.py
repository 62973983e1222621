"""What the laws read from a report."""


def uids_in(report, *states):
    return {item["uid"] for item in report["items"] if item["state"] in states}


def verdicts(report):
    return {item["uid"]: (item["state"], item["reason"]) for item in report["items"]}


def did_all_it_planned(report):
    return bool(report) and report["outcome"] == "complete" and not uids_in(report, "due", "failed")
