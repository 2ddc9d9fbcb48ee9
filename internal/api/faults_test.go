package api_test

import (
	"bytes"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"certd/internal/node"
	"certd/internal/nodetest"
)

// A fault strikes the first transaction that carries its marker.
type fault struct {
	marker string
	// saved lets the transaction commit, and loses only the answer.
	saved bool
	// lasting takes the database away afterwards.
	lasting bool
}

// A faultyLink is a TCP proxy before the test's PostgreSQL.
type faultyLink struct {
	url   string
	armed atomic.Pointer[fault]
	down  atomic.Bool
}

func newFaultyLink(t *testing.T, databaseURL string) *faultyLink {
	t.Helper()
	config, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	through := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}
	link := &faultyLink{url: through.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			network, address := pgconn.NetworkAddress(config.Host, config.Port)
			if server, err := net.Dial(network, address); err == nil {
				link.join(client, server)
			}
		}
	}()
	return link
}

// idle is how PostgreSQL says that it is ready and outside a transaction.
const idle = "Z\x00\x00\x00\x05I"

func (l *faultyLink) join(client, server net.Conn) {
	var struck atomic.Pointer[fault]
	// relay copies until passes returns false, which the fault then strikes at.
	relay := func(from, to net.Conn, passes func(chunk []byte) bool) {
		defer client.Close()
		defer server.Close()
		for buffer := make([]byte, 1<<20); ; {
			n, err := from.Read(buffer)
			if err != nil || l.down.Load() {
				return
			}
			if !passes(buffer[:n]) {
				l.down.Store(struck.Load().lasting)
				return
			}
			_, _ = to.Write(buffer[:n]) // the other direction notices a closed end
		}
	}
	go relay(client, server, func(chunk []byte) bool {
		if f := l.armed.Load(); f != nil && bytes.Contains(chunk, []byte(f.marker)) && l.armed.CompareAndSwap(f, nil) {
			struck.Store(f)
			return f.saved
		}
		return true
	})
	go relay(server, client, func(chunk []byte) bool { return struck.Load() == nil || !bytes.HasSuffix(chunk, []byte(idle)) })
}

func TestEveryWriteSurvivesALostCommitAndALostAnswer(t *testing.T) {
	s := serve(t)
	link, elsewhere := newFaultyLink(t, s.Config.Store.URL), s.Tenant("elsewhere")
	flaky := replicaOf(s, func(c *node.Config) { c.Store.URL = link.url })
	for round, f := range []fault{{}, {saved: true}, {lasting: true}, {saved: true, lasting: true}} {
		f.marker = fmt.Sprint("marker-", round)
		id, mark := fmt.Sprint("id", round), `"`+f.marker+`"`
		for _, write := range []struct {
			path, body string
			entries    int
		}{
			{"/v1/cers", withID(id, `"prompt":`+mark), 1},
			{"/v1/workflows", `{"id":"` + id + `","projectGoal":` + mark + `}`, 0},
			{"/v1/workflows/" + id + "/steps", namedStep("a", `"stepSummary":`+mark), 1},
			{"/v1/workflows/" + id + "/finalize", "", 1},
			{"/v1/projects", finished(elsewhere, `{"projectGoal":`+mark+`}`).Text("projectBundle"), 2},
		} {
			// Alternating, the fault meets both a commit that takes the lock first and one that does not.
			waitUntil(t, "the replica has recovered", func() bool { return flaky.Post("/v1/cers", execution()).Status == 201 })
			for range 2 * (write.entries % 2) {
				flaky.Post("/v1/workflows", "")
			}
			before, _ := s.Get("/v1/log").Value("size").Int()
			link.armed.Store(&f)
			first := flaky.Post(write.path, write.body)
			if link.down.Store(false); link.armed.Load() != nil {
				t.Fatalf("%s, %+v: the fault did not strike", write.path, f)
			}

			// The retry goes to a replica that knows nothing of the first try, as after a restart.
			retry := s.Post(write.path, write.body)
			switch {
			case first.Status < 300 && !f.lasting:
				retry.Want(200).Is("", first.Text(""))
			case f.saved:
				first.Want(503, "SERVICE_UNAVAILABLE")
				retry.Want(200)
			default:
				first.Want(503, "SERVICE_UNAVAILABLE")
				retry.Want(201)
			}
			s.Get("/v1/log").Is("size", fmt.Sprint(int(before)+write.entries))
		}
	}

	record := s.Post("/v1/cers", execution())
	link.down.Store(true)
	flaky.Get("/readyz").Want(503)
	flaky.Get("/healthz").Want(200)
	flaky.Get("/v1/cers").Want(503)
	wantSigned(flaky.Client, record)
}

func TestRepeatsInOneCommit(t *testing.T) {
	s := serve(t)
	unlock, plug := lockLogs(s), make(chan *nodetest.Reply, 1)
	go func() { plug <- s.Post("/v1/cers", withID("plug")) }()
	waitForLock(s)

	bodies := []string{withID("a"), withID("same"), withID("same"), withID("clash", `"prompt":"x"`), withID("clash", `"prompt":"y"`), withID("b")}
	done := make(chan []*nodetest.Reply, 1)
	go func() {
		done <- atOnce(len(bodies), func(i int) *nodetest.Reply { return s.Post("/v1/cers", bodies[i]) })
	}()
	waitUntil(t, "every request has queued", func() bool { return int(gaugeOf(s, "certd_write_queue_depth")) == len(bodies) })
	unlock()

	(<-plug).Want(201)
	replies := <-done
	replies[0].Want(201)
	replies[5].Want(201)
	if replies[1].Is("", replies[2].Text("")); replies[1].Status+replies[2].Status != 201+200 || replies[3].Status+replies[4].Status != 201+409 {
		t.Errorf("the twins got %d and %d, and the rivals %d and %d", replies[1].Status, replies[2].Status, replies[3].Status, replies[4].Status)
	}
	wantList(t, "entries by commit", s.SQL(`SELECT count(*) FROM entries GROUP BY xmin::text ORDER BY 1`), "1", "4")
}
