"""Points Schemathesis at the real objects in targets.json, and writes each call's status to calls.jsonl."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import requests
import schemathesis
from hypothesis.control import current_build_context
from schemathesis.openapi.checks import EnsureResourceAvailability, RejectedPositiveData

TARGETS = json.loads(Path("targets.json").read_text())
CALLS = open("calls.jsonl", "w", buffering=1)
# How the API words a fault of type, keys, choice, range or length. The document must state every such rule.
FAULT_OF_SHAPE = re.compile(
    r"is missing|unknown key|has no value|Invalid|Too (big|small)|must have at most"
    r"|must be (text|a list|a map|true or false|a number|a whole number|one of|at most|at least)"
)
# A user who has just been made has none of these parts.
MISSING_PARTS = {"no_password", "unknown_consent", "unknown_factor", "unknown_link", "unknown_session"}
counts = Counter()
sequence = None


def realm_of_sequence(api):
    """Each starts with an empty realm. Hypothesis repeats beginnings, and gives up if one then goes differently."""
    global sequence
    if sequence is not current_build_context():
        sequence = current_build_context()
        url, headers = f"{api}/realms/sequence", {"Authorization": f"Bearer {os.environ['BALLAST_ADMIN_TOKEN']}"}
        requests.delete(f"{url}?withUsers=true", headers=headers)
        requests.put(url, json={"tokens": {"algorithm": "ES256"}}, headers=headers).raise_for_status()
    return {"realm": "sequence"}


@schemathesis.hook
def before_call(context, case, kwargs):
    operation, phase = case.operation.label, case.meta.phase.name
    counts[operation] += 1
    target = realm_of_sequence(case.operation.base_url) if phase == "stateful" else TARGETS[operation]
    keeps_random_ids = phase == "fuzzing" and counts[operation] % 4 == 0
    for name, value in target.items():
        if name in case.path_parameters and (name == "realm" or not keeps_random_ids):
            case.path_parameters[name] = quote(value, safe="")


@schemathesis.hook
def after_call(context, case, response):
    call = {"operation": case.operation.label, "phase": case.meta.phase.name, "status": response.status_code}
    print(json.dumps(call), file=CALLS)


@schemathesis.hook
def filter_failure(context, failure, case, response):
    if isinstance(failure, EnsureResourceAvailability):
        return response.json()["code"] not in MISSING_PARTS
    # A refusal by a rule beyond the document is excused: that a role exists, a certificate parses, or a duration is in range.
    if not isinstance(failure, RejectedPositiveData) or response.status_code != 400:
        return True
    problem = response.json()
    details = [fault["detail"] for fault in problem.get("errors", [])]
    if case.method == "PATCH":
        # Whether a merge patch may leave a key out depends on what is stored.
        details = [detail for detail in details if detail != "is missing"]
    return problem["code"] == "bad_request" or any(map(FAULT_OF_SHAPE.match, details))
