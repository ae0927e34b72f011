"""Runs every check of scim2-tester against SCIM_URL, and prints the results as JSON."""

import json
import os

from httpx2 import Client
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import check_server

headers = {"Authorization": f"Bearer {os.environ['SCIM_TOKEN']}"}
http = Client(base_url=os.environ["SCIM_URL"], headers=headers, timeout=None, trust_env=False)
results = [
    {
        "check": result.title,
        "resource": result.resource_type,
        "outcome": result.status.outcome.name,
        "reason": result.reason,
    }
    for result in check_server(SyncSCIMClient(http), seed=int(os.environ["SEED"]))
]
print(json.dumps(results))
