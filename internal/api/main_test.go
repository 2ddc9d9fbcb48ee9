package api_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"certd/internal/canon"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// serve starts a replica for a parallel test. Its client holds every exchange
// against openapi.yaml, and its logs are checked when the test ends.
func serve(t *testing.T, options ...func(*node.Config)) *nodetest.Server {
	t.Helper()
	t.Parallel()
	s := nodetest.StartChecked(t, options...)
	holdToContract(s)
	return s
}

func replicaOf(s *nodetest.Server, options ...func(*node.Config)) *nodetest.Server {
	s.T.Helper()
	replica := s.Replica(options...)
	holdToContract(replica)
	return replica
}

// execution is the body of a small record, with any further members.
func execution(members ...string) string {
	return "{" + strings.Join(append(members, `"model":"m","input":"in","output":"out"`), ",") + "}"
}

func withID(id string, members ...string) string {
	return execution(append(members, fmt.Sprintf(`"executionId":%q`, id))...)
}

func namedStep(id string, members ...string) string {
	return "{" + strings.Join(append(members, fmt.Sprintf(`"stepId":%q,"name":"Step %s","output":"done"`, id, id)), ",") + "}"
}

// finished runs a workflow of one step, and returns its package.
func finished(c nodetest.Client, start string) *nodetest.Reply {
	c.T.Helper()
	path := "/v1/workflows/" + c.Post("/v1/workflows", start).Want(201).Text("id")
	c.Post(path+"/steps", namedStep("only")).Want(201)
	return c.Post(path+"/finalize", "").Want(201)
}

// wantSigned requires that a reply verifies as it is, without a key.
func wantSigned(c nodetest.Client, r *nodetest.Reply) *nodetest.Reply {
	c.T.Helper()
	return c.With("").Post("/verify?require=signed", r.String()).Want(200).Is("code", "OK")
}

func logSize(c nodetest.Client) string { return c.Get("/v1/log").Want(200).Text("size") }

// pluck returns one member of each item of an array, as Text does.
func pluck(items canon.Value, name string) []string {
	var all []string
	for _, item := range items.Items() {
		if v := item.Get(name); v.Kind() == canon.String {
			all = append(all, v.Text())
		} else {
			all = append(all, string(v.Bytes()))
		}
	}
	return all
}

func wantList(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %.1000v, want %.1000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func gzipText(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer cannot fail
	_ = w.Close()
	return b.String()
}

// atOnce runs count requests concurrently.
func atOnce(count int, send func(i int) *nodetest.Reply) []*nodetest.Reply {
	replies := make([]*nodetest.Reply, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { replies[i] = send(i) })
	}
	group.Wait()
	return replies
}

// waitUntil polls for a state that gives no signal.
func waitUntil(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func gaugeOf(s *nodetest.Server, name string) float64 {
	s.T.Helper()
	families, err := s.Metrics.Gather()
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	s.T.Fatalf("no metric %s: %v", name, err)
	return 0
}
