"""An agent that decides on a refund, and leaves a project that proves what it reported."""

import asyncio
import sys

from certd import Certd, Signals

certd = Certd(app_id="example-python")
workflow = certd.workflow("Refund order 7")


@workflow.tool
def lookup_order(order):
    return {7: {"total": 40}}[order]


@certd.tool  # a record of its own, outside the workflow
async def notify(message):
    return "sent"


try:
    lookup_order(8)
except KeyError:
    print("There is no order 8; the failed call is a step too.")

signals = Signals("refund-agent")
signals.input("Please refund order 7")
with signals.span("lookup"):
    order = lookup_order(7)
signals.tool("lookup_order", {"order": 7}, order)
choice = "approve" if order["total"] <= 50 else "escalate"
signals.decision(choice, reason="the limit is 50")
signals.output("Your refund is on its way")

workflow.decision("Refund order 7?", choice, provider="openai", model="gpt-4o", signals=signals)
workflow.step("refund", {"amount": order["total"]})
project = workflow.finalize()
asyncio.run(notify("Your refund is on its way"))

verdict = certd.post("/verify?require=signed", project)
print(verdict["status"], project["projectHash"])
sys.exit(0 if verdict["ok"] else 1)
