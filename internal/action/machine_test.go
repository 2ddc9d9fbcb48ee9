package action_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"certd/internal/action"
	"certd/internal/nodetest"
)

// A call is one request of the state-machine test, and its answer.
type call struct {
	root        string
	client      nodetest.Client
	route, body string
	status      int
}

// TestNoOrderOfCallsBreaksTheRules throws seeded bursts of calls at each action
// through two replicas at once, and holds what was acknowledged against the packets.
func TestNoOrderOfCallsBreaksTheRules(t *testing.T) {
	o := newOffice(t)
	replicas := []*nodetest.Server{o.Server, o.Replica()}
	boss := o.Key("boss", "action.propose:*", "action.approve:*", "delegate")
	manager := o.Key("manager", "action.approve:*", "delegate")
	proposer := boss.Key("proposer", "action.propose:*", "action.approve:*")
	voters := []call{{root: "boss", client: boss}, {root: "boss", client: proposer}, {root: "manager", client: manager},
		{root: "manager", client: manager.Key("deputy", "action.approve:*")}, {root: "first", client: o.first}, {root: "second", client: o.second}}

	random := rand.New(rand.NewPCG(7, 7))
	next := func() call {
		switch roll := random.IntN(10); {
		case roll < 5:
			c := voters[random.IntN(len(voters))]
			c.route, c.body = "/approvals", fmt.Sprintf(`{"approved": %t}`, random.IntN(12) > 0)
			return c
		case roll < 8:
			return call{client: proposer, route: "/start", body: fmt.Sprintf(`{"attemptId": "a%d"}`, random.IntN(3))}
		case roll < 9:
			return call{client: boss, route: "/start", body: `{"attemptId": "not the proposer"}`}
		}
		return call{client: proposer, route: "/outcome", body: `{"observedState": {}}`}
	}

	ends, history := map[string]int{}, map[string][]call{}
	for i := range 30 {
		amount := []int{500, 20000}[i%2]
		path := "/v1/actions/" + proposer.Post("/v1/actions", proposal(fmt.Sprint(i), fmt.Sprint(`, "amount": `, amount))).Want(201).Text("id")
		for range 1 + i%5 {
			burst := make([]call, 4)
			var calls sync.WaitGroup
			for j := range burst {
				c := &burst[j]
				*c = next()
				client := replicas[j%2].With(c.client.Secret)
				calls.Go(func() { c.status = client.Post(path+c.route, c.body).Status })
			}
			calls.Wait()
			history[path] = append(history[path], burst...)
		}
	}
	o.Advance(action.DefaultLife)
	for path, calls := range history {
		checkHistory(t, o.packet(path), calls)
		ends[o.Get(path).Text("state")]++
	}
	for _, end := range []string{"expired", "unreported", "completed"} {
		if ends[end] == 0 {
			t.Errorf("no action ended as %s, so the test shows too little: %v", end, ends)
		}
	}
}

func checkHistory(t *testing.T, packet *nodetest.Reply, calls []call) {
	t.Helper()
	voted, attempts := map[string]bool{}, map[string]bool{}
	for _, c := range calls {
		switch {
		case c.status == http.StatusOK && c.route == "/approvals":
			voted[c.root] = true
		case c.status == http.StatusOK && c.route == "/start":
			attempts[c.body] = true
		case c.status != http.StatusOK && c.status != http.StatusForbidden && c.status != http.StatusConflict:
			t.Errorf("%s %s got %d", c.route, c.body, c.status)
		}
	}

	var required, approvals, starts int64
	roots, rejected := map[string]bool{}, false
	for _, entry := range packet.Value("projectBundle/stepRegistry").Items() {
		details := packet.Value("projectBundle/embeddedBundles/" + entry.Get("stepId").Text() + "/snapshot/output")
		switch root := details.Get("by").Get("root").Text(); entry.Get("stepType").Text() {
		case action.StageDecision:
			required, _ = details.Get("approvals").Int()
		case action.StageApproval:
			if roots[root] || root == "boss" || !voted[root] {
				t.Errorf("%s voted twice, on its own action, or unacknowledged: %s", root, packet)
			}
			roots[root], rejected, approvals = true, rejected || !details.Get("approved").True(), approvals+1
		case action.StageStart:
			attempt := fmt.Sprintf(`{"attemptId": %q}`, details.Get("attemptId").Text())
			if starts++; rejected || required == 0 || approvals < required || !attempts[attempt] || strings.Contains(attempt, "not") {
				t.Errorf("started as %s with %d of %d approvals: %s", attempt, approvals, required, packet)
			}
		}
	}
	if starts > 1 || int(starts) != len(attempts) || len(roots) != len(voted) {
		t.Errorf("acknowledged the attempts %v and the votes %v, but the packet has %d starts and the votes %v", attempts, voted, starts, roots)
	}
}
