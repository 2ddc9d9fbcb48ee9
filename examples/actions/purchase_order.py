#!/usr/bin/env python3
"""Takes a purchase order from proposal to audit packet.

Needs CERTD_URL and an admin key in CERTD_API_KEY. It adds one rule to the
tenant's policy, for the target system "example-erp", and makes two keys that
expire in an hour. In real use an agent and a person would each hold one.
"""

import datetime
import json
import os
import urllib.error
import urllib.request
import uuid

URL, ADMIN = os.environ["CERTD_URL"], os.environ["CERTD_API_KEY"]


def call(key, method, path, body=None):
    data = None if body is None else json.dumps(body, allow_nan=False).encode()
    request = urllib.request.Request(URL + path, data, {"Authorization": f"Bearer {key}"}, method=method)
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        raise SystemExit(f"{method} {path}: {error.code} {json.load(error)['detail']}") from None


def new_key(name, capability):
    expires = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)
    body = {"name": f"{name}-{uuid.uuid4().hex[:8]}", "capabilities": [capability], "expiresAt": expires.isoformat()}
    return call(ADMIN, "POST", "/v1/keys", body)["key"]


rule = {
    "name": "example: large orders",
    "when": "action.targetSystem == 'example-erp' && has(action.amount) && action.amount > 1000",
    "effect": "approve",
    "risk": "high",
}
others = [r for r in call(ADMIN, "GET", "/v1/policy")["rules"] if r["name"] != rule["name"]]
call(ADMIN, "PUT", "/v1/policy", {"rules": [*others, rule]})  # last, so that it overrides no rule of yours
agent = new_key("buying-agent", "action.propose:example-erp/*")
approver = new_key("purchasing-lead", "action.approve:example-erp/*")

action = call(agent, "POST", "/v1/actions", {
    "idempotencyKey": f"po-{uuid.uuid4()}",
    "targetSystem": "example-erp",
    "actionType": "purchase_order",
    "title": "Order 400 bearings",
    "amount": 4800,
    "currency": "EUR",
    "beforeState": {"status": "draft"},
    "proposedAfterState": {"status": "sent", "quantity": 400},
})
path = f"/v1/actions/{action['id']}"
print(f"proposed: {action['state']}, risk {action['risk']}, by the rule {action['rule']!r}")

# A person would do this in the console's inbox, while the agent waits on GET {path}?wait=30s.
vote = {"approved": True, "comment": "Within budget", "proposalHash": action["proposalHash"]}
print("approved:", call(approver, "POST", path + "/approvals", vote)["state"])

# Only one attempt can start. The agent does the real work after this, and not before.
print("started: ", call(agent, "POST", path + "/start", {"attemptId": str(uuid.uuid4())})["state"])
action = call(agent, "POST", path + "/outcome", {"observedState": {"status": "sent", "quantity": 400, "number": "PO-7731"}})
print("ended:   ", action["state"])

packet = call(agent, "GET", f"/v1/projects/{action['projectHash']}?proof=true")
verdict = call(agent, "POST", "/verify?require=logged", packet)
print(verdict["summary"])
if action["state"] != "verified" or not verdict["ok"]:
    raise SystemExit(1)
