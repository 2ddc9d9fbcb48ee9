//go:build faults && linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"certd/internal/bintest"
	"certd/internal/canon"
)

// pause is a client's rest between requests. It keeps the load light enough for a shared machine.
const pause = 20 * time.Millisecond

// A load is clients that retry every request until it is answered, and remember what they were told.
type load struct {
	t       *testing.T
	fleet   *fleet
	ledgers []*ledger

	stopping                   atomic.Bool
	clients                    sync.WaitGroup
	answered, refused, dropped atomic.Int64
}

// startLoad drives two tenants. One spreads over the replicas, which then contend
// for its log. The other keeps to one replica, whose commits then take one trip.
func startLoad(t *testing.T, f *fleet) *load {
	t.Helper()
	l := &load{t: t, fleet: f, ledgers: []*ledger{newLedger("default", adminKey), newLedger("sticky", f.sh.Certd("tenant", "create", "sticky").Line())}}
	for _, ledger := range l.ledgers {
		for i, job := range []func(*client, string){(*client).seal, (*client).batch, (*client).workflow, (*client).read} {
			c := &client{load: l, ledger: ledger, sticky: ledger.tenant == "sticky"}
			l.clients.Go(func() {
				for n := 0; !l.stopping.Load() && !t.Failed(); n++ {
					job(c, fmt.Sprintf("c%d-%d", i, n))
				}
			})
		}
	}
	// A cleanup runs after the test's context has ended, which ends the clients.
	t.Cleanup(l.stop)
	return l
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.clients.Wait()
}

func (l *load) await(what string, reached func() bool) {
	l.t.Helper()
	bintest.Eventually(l.t, what, func() bool { return l.t.Failed() || reached() })
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// progress returns once each tenant has had more records acknowledged.
func (l *load) progress() {
	l.t.Helper()
	var goals []int
	for _, ledger := range l.ledgers {
		goals = append(goals, ledger.size()+30)
	}
	for i, ledger := range l.ledgers {
		l.await("tenant "+ledger.tenant+" is served", func() bool { return ledger.size() >= goals[i] })
	}
}

// awaitRefusal returns once clients have felt an outage.
func (l *load) awaitRefusal() {
	l.t.Helper()
	goal := l.refused.Load() + 10
	l.await("clients are refused", func() bool { return l.refused.Load() >= goal })
}

// isRefusal reports whether an answer is the only kind of failure that certd may give for overload or an outage.
func isRefusal(a bintest.Answer) bool {
	return a.Err == nil && (a.Status == http.StatusTooManyRequests || a.Status == http.StatusServiceUnavailable) && a.Header.Get("Retry-After") != ""
}

type client struct {
	*load
	ledger *ledger
	sticky bool
	next   int
}

// call retries until it gets a success. It returns nil if the test is over.
func (c *client) call(method, path, body string) []byte {
	ctx, cancel := context.WithTimeout(c.t.Context(), bintest.Patience)
	defer cancel()
	for ctx.Err() == nil {
		time.Sleep(pause)
		if !c.sticky {
			c.next++
		}
		answer, excused := c.fleet.send(c.next, c.ledger.secret, method, path, body)
		switch {
		case c.t.Context().Err() != nil:
			return nil
		case answer.Err == nil && (answer.Status == http.StatusOK || answer.Status == http.StatusCreated):
			c.answered.Add(1)
			return answer.Body
		case isRefusal(answer):
			c.refused.Add(1)
		case answer.Err != nil && excused:
			c.dropped.Add(1)
		default:
			c.t.Errorf("%s %s for tenant %s: %s", method, path, c.ledger.tenant, answer)
			return nil
		}
	}
	if c.t.Context().Err() == nil {
		c.t.Errorf("%s %s for tenant %s was never served", method, path, c.ledger.tenant)
	}
	return nil
}

// write makes a call whose reply is a receipt.
func (c *client) write(name, path, body string) {
	if reply := c.call(http.MethodPost, path, body); reply != nil {
		c.ledger.note(c.t, name, reply)
	}
}

func execution(id string) string {
	return `{"executionId":"` + id + `","model":"m","input":"` + strings.Repeat("a question ", 40) + `","output":"` + id + `"}`
}

// seal sends some records a second time, as a client does that has lost a reply.
func (c *client) seal(id string) {
	c.write(id, "/v1/cers", execution(id))
	if strings.HasSuffix(id, "0") {
		c.write(id, "/v1/cers", execution(id))
	}
}

// batch sends all its lines again until none is refused.
func (c *client) batch(id string) {
	ids := []string{id + "a", id + "b", id + "c"}
	for again := true; again && !c.t.Failed(); {
		reply := c.call(http.MethodPost, "/v1/cers/batch", execution(ids[0])+"\n"+execution(ids[1])+"\n"+execution(ids[2]))
		if reply == nil {
			return
		}
		lines := bytes.Split(bytes.TrimSpace(reply), []byte("\n"))
		if len(lines) != len(ids) {
			c.t.Errorf("a batch of %d lines got %s", len(ids), reply)
			return
		}
		again = false
		for i, line := range lines {
			v, _ := canon.Parse(line) // a broken line has no status
			switch status, _ := v.Get("status").Int(); status {
			case http.StatusOK, http.StatusCreated:
				c.ledger.note(c.t, ids[i], line)
			case http.StatusTooManyRequests, http.StatusServiceUnavailable:
				again = true
			default:
				c.t.Errorf("a line of a batch got %s", line)
			}
		}
	}
	time.Sleep(3 * pause)
}

const stepsEach = 3

func (c *client) workflow(id string) {
	c.call(http.MethodPost, "/v1/workflows", `{"id":"`+id+`","enableSignals":true}`)
	for i := range stepsEach {
		c.write(fmt.Sprint(id, " step ", i), "/v1/workflows/"+id+"/steps", fmt.Sprintf(`{"stepId":"s%d","name":"step","output":"%s"}`, i, id))
	}
	c.write(id, "/v1/workflows/"+id+"/finalize", "")
}

// read keeps checkpoints, as an auditor does, and reads from the primary and the standby.
func (c *client) read(string) {
	if note := c.call(http.MethodGet, "/v1/log/"+c.ledger.tenant+"/checkpoint", ""); note != nil {
		c.ledger.keep(c.t, note)
	}
	c.call(http.MethodGet, "/v1/cers?limit=10", "")
	if name, r := c.ledger.newest(); name != "" {
		if reply := c.call(http.MethodGet, r.path+"?proof=true", ""); reply != nil {
			c.ledger.note(c.t, name, reply)
		}
	}
	time.Sleep(3 * pause)
}
