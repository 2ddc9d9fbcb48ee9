package action_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"certd/internal/action"
	"certd/internal/attest"
	"certd/internal/nodetest"
	"certd/internal/verify"
)

const policy = `{"rules": [
	{"name": "no deletions", "when": "action.actionType == 'delete'", "effect": "deny", "risk": "critical"},
	{"name": "large", "when": "action.amount > 10000", "effect": "approve", "approvals": 2, "risk": "high"},
	{"name": "small", "when": "action.amount <= 100 && principal.name == 'agent'", "effect": "allow", "risk": "low"}]}`

// An office is a node with a policy, an agent and two approvers.
type office struct {
	*nodetest.Server
	agent, first, second nodetest.Client
}

func newOffice(t *testing.T) office {
	t.Parallel()
	s := nodetest.Start(t)
	s.Do(http.MethodPut, "/v1/policy", policy).Want(200)
	return office{s, s.Key("agent", "agent"), s.Key("first", "approver"), s.Key("second", "approver")}
}

func proposal(key, more string) string {
	return fmt.Sprintf(`{"idempotencyKey": %q, "actionType": "order", "targetSystem": "erp", "title": "Order parts"%s}`, key, more)
}

// propose returns the path of a new action.
func (o office) propose(key, more string) string {
	o.T.Helper()
	return "/v1/actions/" + o.agent.Post("/v1/actions", proposal(key, more)).Want(201).Text("id")
}

// packet fetches an ended action's packet, and requires that it verifies from the key document alone.
func (o office) packet(path string) *nodetest.Reply {
	o.T.Helper()
	ended := o.Get(path).Want(200)
	packet := o.Get("/v1/projects/" + ended.Text("projectHash") + "?proof=true").Want(200)
	keys := attest.KeySet{}
	if err := keys.Add(o.Get("/.well-known/nexart-node.json").Body); err != nil {
		o.T.Fatal(err)
	}
	verdict, err := verify.Verifier{Trust: verify.Trust{Keys: keys}, Require: verify.Logged}.File(packet.Body)
	if err != nil || !verdict.OK || verdict.Signer.Event != action.PacketEvent || len(verdict.Unprotected) > 0 {
		o.T.Fatalf("the packet of an action that ended as %s: %v, %+v", ended.Text("state"), err, verdict)
	}
	return packet.Is("projectBundle/tags/1", ended.Text("state"))
}

func TestPolicyDecides(t *testing.T) {
	o := newOffice(t)
	hash := o.Get("/v1/policy").Want(200).Is("rules/1/approvals", "2").Text("policyHash")
	for i, c := range []struct{ body, state, rule, risk, approvals, reason string }{
		{`, "amount": 100`, "approved", "small", "low", "0", "the rule matched"},
		{`, "amount": 100.01`, "pending", "null", "null", "1", "no rule matched"},
		{`, "amount": 10001`, "pending", "large", "high", "2", "the rule matched"},
		{``, "pending", "null", "null", "1", `the rule "large" could not be evaluated: no such key: amount`},
	} {
		o.agent.Post("/v1/actions", proposal(fmt.Sprint(i), c.body)).Want(201).
			Is("state", c.state, "rule", c.rule, "risk", c.risk, "approvalsRequired", c.approvals, "reason", c.reason, "policyHash", hash)
	}
	denied := o.agent.Post("/v1/actions", strings.Replace(proposal("d", ""), `"order"`, `"delete"`, 1)).Want(201).Is("state", "denied")
	o.packet("/v1/actions/"+denied.Text("id")).Is("projectBundle/embeddedBundles/2-decision/snapshot/output/rule", "no deletions",
		"projectBundle/embeddedBundles/2-decision/snapshot/output/policyHash", hash)
}

func TestLeavingAMemberOutLoosensNothing(t *testing.T) {
	o := newOffice(t)
	for i, c := range []struct{ later, state, approvals string }{
		{`"effect": "deny"`, "denied", "0"},
		{`"effect": "approve", "approvals": 3`, "pending", "3"},
		{`"effect": "allow"`, "pending", "1"},
	} {
		o.Do(http.MethodPut, "/v1/policy", `{"rules": [{"name": "first", "when": "action.amount > 1", "effect": "allow"},
			{"name": "later", "when": "true", `+c.later+`}]}`).Want(200)
		o.agent.Post("/v1/actions", proposal(fmt.Sprint(i), "")).Want(201).Is("state", c.state, "approvalsRequired", c.approvals)
	}
}

func TestBadRuleIsRefusedWhenSaved(t *testing.T) {
	o := newOffice(t)
	before := o.Get("/v1/policy").String()
	for rule, pointer := range map[string]string{
		`"when": "action.amount >", "effect": "allow"`:                                      "/rules/0/when",
		`"when": "action.amout > 1", "effect": "allow"`:                                     "/rules/0/when",
		`"when": "user.name == 'a'", "effect": "allow"`:                                     "/rules/0/when",
		`"when": "1 + 1", "effect": "allow"`:                                                "/rules/0/when",
		`"when": "true", "effect": "permit"`:                                                "/rules/0/effect",
		`"when": "true", "effect": "approve", "approvals": 0`:                               "/rules/0/approvals",
		`"when": "true", "effect": "allow", "approvals": 2`:                                 "/rules/0/approvals",
		`"when": "true", "effect": "deny"}, {"name": "r", "when": "true", "effect": "deny"`: "/rules/1/name",
	} {
		o.Do(http.MethodPut, "/v1/policy", `{"rules": [{"name": "r", `+rule+`}]}`).Want(422).Is("errors/0/pointer", pointer)
	}
	// What was read can be sent back, and an unchanged policy is not logged again.
	o.Do(http.MethodPut, "/v1/policy", before).Want(200)
	o.Get("/v1/cers?model=policy.changed").Is("items/0/principal", "admin", "items/1", "")
	if after := o.Get("/v1/policy").String(); after != before {
		t.Errorf("the policy became %s", after)
	}
}

func TestCostlyRuleNeedsAnApproval(t *testing.T) {
	o := newOffice(t)
	o.Do(http.MethodPut, "/v1/policy", `{"rules": [{"name": "cubic", "effect": "allow",
		"when": "action.beforeState.n.all(a, action.beforeState.n.all(b, action.beforeState.n.all(c, a == c)))"}]}`).Want(200)
	o.agent.Post("/v1/actions", proposal("k", `, "beforeState": {"n": [`+strings.Repeat("1,", 2000)+`1]}`)).Want(201).Is("state", "pending", "rule", "null")
}

func TestWholeCycle(t *testing.T) {
	o := newOffice(t)
	body := `, "amount": 20000, "proposedAfterState": {"po": {"id": 9007199254740993, "state": "sent"}}, "signals": [{"type": "quote", "source": "crm"}]`
	path := o.propose("k", body)
	o.agent.Post("/v1/actions", proposal("k", body)).Want(200).Is("state", "pending")
	o.agent.Post("/v1/actions", proposal("k", `, "amount": 1`)).Want(409, "EXECUTION_MUTATION_DETECTED")
	o.Post("/v1/actions", proposal("k", body)).Want(409)

	o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(409, "WRONG_STATE")
	o.first.Get("/v1/actions?state=pending").Is("items/0/title", "Order parts")
	o.first.Post(path+"/approvals", `{"approved": true, "proposalHash": "sha256:`+strings.Repeat("0", 64)+`"}`).Want(409)
	o.first.Post(path+"/approvals", `{"approved": true, "comment": "fine"}`).Want(200).Is("state", "pending")
	o.first.Post(path+"/approvals", `{"approved": true, "comment": "fine"}`).Want(200).Is("state", "pending", "approvals/1", "")
	o.first.Post(path+"/approvals", `{"approved": false}`).Want(409)
	o.second.Post(path+"/approvals", `{"approved": true}`).Want(200).Is("state", "approved")
	o.first.Get("/v1/actions?state=pending").Is("items", "[]")

	o.agent.Post(path+"/outcome", `{"observedState": {}}`).Want(409)
	o.Key("other", "agent").Post(path+"/start", `{"attemptId": "a"}`).Want(403)
	o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(200).Is("state", "started")
	o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(200).Is("state", "started")
	o.agent.Post(path+"/start", `{"attemptId": "b"}`).Want(409)
	o.agent.Post(path+"/outcome", `{}`).Want(422)
	const observed = `{"observedState": {"po": {"id": 9007199254740993, "state": "sent", "more": 1}}}`
	o.agent.Post(path+"/outcome", observed).Want(200).Is("state", "verified")
	o.agent.Post(path+"/outcome", observed).Want(200).Is("state", "verified")
	o.agent.Post(path+"/outcome", `{"error": "no"}`).Want(409)

	const steps = "projectBundle/embeddedBundles/"
	packet := o.packet(path).Is("projectBundle/totalSteps", "6", steps+"3-approval/snapshot/output/by", `{"madeBy":"admin","name":"first","root":"first"}`,
		steps+"1-proposal/snapshot/capture/stringified/0", "/snapshot/output/action/proposedAfterState/po/id",
		steps+"1-proposal/context/signals/0/type", "quote")
	packet.Is(steps+"4-approval/snapshot/output/proposalHash", packet.Text(steps+"1-proposal/certificateHash"))
	o.Get("/v1/cers/"+packet.Text(steps+"4-approval/certificateHash")).Is("receipt/principal", "second", "receipt/event", "action.approval")
	o.agent.Post("/v1/actions", proposal("undo", `, "compensates": "`+strings.TrimPrefix(path, "/v1/actions/")+`"`)).Want(201)
	o.agent.Post("/v1/actions", proposal("undo2", `, "compensates": "act_none"`)).Want(422)
}

func TestEveryEndHasAPacket(t *testing.T) {
	o := newOffice(t)
	const small, after = `, "amount": 1`, `, "amount": 1, "proposedAfterState": {"a": {"b": 1, "c": null}, "d": [1]}`
	started := func(key, more string) string {
		path := o.propose(key, more)
		o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(200)
		return path
	}
	paths := map[string]string{"rejected": o.propose("r", ""), "expired": o.propose("e", small), "unreported": started("u", small),
		"mismatched": started("m", after), "completed": started("c", small), "failed": started("f", after)}
	o.first.Post(paths["rejected"]+"/approvals", `{"approved": false}`).Want(200)
	o.agent.Post(paths["mismatched"]+"/outcome", `{"observedState": {"a": {"b": 2}, "d": [1]}}`).Want(200).
		Is("differences", `[{"expected":1,"observed":2,"pointer":"/a/b"},{"expected":null,"pointer":"/a/c"}]`)
	o.agent.Post(paths["completed"]+"/outcome", ``).Want(200)
	o.agent.Post(paths["failed"]+"/outcome", `{"error": "timed out"}`).Want(200)

	o.Advance(action.DefaultLife)
	o.agent.Post(paths["expired"]+"/start", `{"attemptId": "a"}`).Want(409)
	tenants, _ := o.Notary.Tenants(t.Context())
	if err := o.Notary.ExpireActions(t.Context(), tenants[0]); err != nil {
		t.Fatal(err)
	}
	o.Get("/v1/projects?tag=unreported").Is("items/0/totalSteps", "4")
	for state, path := range paths {
		o.packet(path).Is("projectBundle/tags/1", state)
	}
}

func TestAKeyCountsAsItsRoot(t *testing.T) {
	o := newOffice(t)
	lead := o.Key("lead", "action.propose:*", "action.approve:erp/*", "delegate")
	path := "/v1/actions/" + lead.Key("worker", "action.propose:erp/order").Post("/v1/actions", proposal("k", `, "amount": 20000`)).Want(201).Text("id")
	lead.Post(path+"/approvals", `{"approved": true}`).Want(403)
	lead.Key("puppet", "action.approve:erp/*").Post(path+"/approvals", `{"approved": true}`).Want(403)

	manager := o.Key("manager", "action.approve:*", "delegate")
	manager.Post(path+"/approvals", `{"approved": true}`).Want(200)
	manager.Key("deputy", "action.approve:*").Post(path+"/approvals", `{"approved": true}`).Want(409)
	o.Get(path).Is("state", "pending")

	elsewhere := o.Key("elsewhere", "action.approve:crm/*")
	elsewhere.Get(path).Want(404)
	elsewhere.Get("/v1/actions").Is("items", "[]")
	elsewhere.Post(path+"/approvals", `{"approved": true}`).Want(404)
	o.Key("crm", "action.propose:crm/*").Post("/v1/actions", proposal("c", "")).Want(403).Is("detail", "this key lacks the capability action.propose:erp/order")
	o.Tenant("other").Get(path).Want(404)
}

func TestNothingElsePassesForAnAction(t *testing.T) {
	o := newOffice(t)
	open := o.propose("open", "")
	id := strings.TrimPrefix(open, "/v1/actions/")
	o.Post("/v1/workflows/"+id+"/steps", `{"name": "approved", "output": "yes"}`).Want(404)
	o.Post("/v1/workflows/"+id+"/finalize", ``).Want(404)
	o.Post("/v1/workflows", `{"id": "`+id+`"}`).Want(409)
	o.Post("/v1/cers", `{"model": "m", "input": 1, "output": 1, "event": "action.approval"}`).Want(400)
	o.Post("/v1/cers", `{"kind": "action", "model": "m", "input": 1, "output": 1}`).Want(422)
	o.Post("/v1/cers", `{"provider": "certd", "model": "action.approval", "workflowId": "`+id+`", "input": 1, "output": {"approved": true}}`).
		Want(201).Is("receipt/event", "", "receipt/kind", "execution")
	o.Get(open).Is("state", "pending", "approvals", "[]")

	// A real packet, registered elsewhere, gets that caller's ordinary receipt.
	o.first.Post(open+"/approvals", `{"approved": false}`).Want(200)
	o.Tenant("other").Post("/v1/projects", o.packet(open).Text("projectBundle")).Want(201).Is("receipt/event", "")
}

func TestStoredStateCannotApprove(t *testing.T) {
	o := newOffice(t)
	path := o.propose("k", "")
	o.SQL(`UPDATE actions SET state = 'approved'`)
	o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(409)
	o.SQL(`UPDATE steps SET entry = convert_to(replace(convert_from(entry, 'UTF8'), 'pending', 'approved'), 'UTF8')`)
	o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(500, "STORAGE_DAMAGED")
}

func TestADroppedStageIsNotTakenTwice(t *testing.T) {
	o := newOffice(t)
	path := o.propose("k", "")
	o.first.Post(path+"/approvals", `{"approved": false}`).Want(200)
	o.SQL(`DELETE FROM steps WHERE sequence >= 2`)
	o.second.Post(path+"/approvals", `{"approved": true}`).Want(500, "STORAGE_DAMAGED")
	o.agent.Post(path+"/start", `{"attemptId": "a"}`).Want(409)
}

func TestWaitingRead(t *testing.T) {
	o := newOffice(t)
	path := o.propose("k", "")
	o.agent.Get(path+"?wait=10ms").Want(200).Is("state", "pending")
	o.agent.Get(path + "?wait=1h").Want(400)

	elsewhere := o.Replica().With(o.agent.Secret)
	waited := make(chan *nodetest.Reply)
	go func() { waited <- elsewhere.Get(path + "?wait=5s") }()
	// If the vote is first, the read waits its time out and says the same.
	<-time.After(200 * time.Millisecond)
	o.first.Post(path+"/approvals", `{"approved": true}`).Want(200)
	(<-waited).Want(200).Is("state", "approved")
}
