#!/bin/sh
# Seals a tool call, runs a workflow and verifies its project, with curl alone.
set -eu
: "${CERTD_URL:=http://127.0.0.1:8080}" "${CERTD_API_KEY:?set it to a key that may seal}"

# Every write has an id, so curl may retry it.
run=order-7-$(date +%s)-$$

post() {
  path=$1
  shift
  curl -sS --fail-with-body --retry 5 "$CERTD_URL$path" -H "Authorization: Bearer $CERTD_API_KEY" "$@"
  echo
}

post /v1/cers -H 'Prefer: return=minimal' -H "Idempotency-Key: $run-lookup" \
  -d '{"kind":"tool","appId":"example-curl","name":"lookup_order","input":{"order":7},"output":{"total":40}}'

post /v1/workflows -d '{"id":"'"$run"'","projectTitle":"Refund order 7","appId":"example-curl"}'
post "/v1/workflows/$run/steps" -H 'Prefer: return=minimal' -d '[
  {"stepId":"check","name":"check policy","output":{"eligible":true}},
  {"stepId":"decide","kind":"decision","provider":"openai","model":"gpt-4o","decision":"Refund order 7?","output":"approve"}
]'
project=$(post "/v1/workflows/$run/finalize" -d '{}')

# The reply is the evidence. Checking it takes no key.
verdict=$(printf %s "$project" | curl -sS --fail-with-body "$CERTD_URL/verify?require=signed" --data-binary @-)
case $verdict in
'{"ok":true,'*) echo VERIFIED ;;
*) echo "$verdict" >&2; exit 1 ;;
esac
