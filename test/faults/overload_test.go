//go:build faults && linux

package faults

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"certd/internal/bintest"
	"certd/internal/nodetest"
)

func TestRateLimits(t *testing.T) {
	sh := newShell(t, "CERTD_DATABASE_URL="+newPrimary(t).url("certd"))
	server := sh.Serve("--key-rate", "2", "--keyless-rate", "2")
	admin := server.With(adminKey)
	other := admin.Key("other", "viewer")
	exhaust := func(c nodetest.Client, path string, usual int) {
		t.Helper()
		for range 200 {
			reply := c.Get(path)
			if reply.Status != usual {
				if reply.Want(http.StatusTooManyRequests, "RATE_LIMITED").Header.Get("Retry-After") == "" {
					t.Error("a 429 has no Retry-After")
				}
				return
			}
		}
		t.Fatalf("200 requests for %s in a row were not limited", path)
	}

	exhaust(admin, "/v1/cers", http.StatusOK)
	other.Get("/v1/cers").Want(http.StatusOK)
	server.Get("/openapi.yaml").Want(http.StatusOK)
	exhaust(server.Client, "/.well-known/nexart-node.json", http.StatusOK)
	other.Get("/v1/cers").Want(http.StatusOK)
	server.Get("/healthz").Want(http.StatusOK)
	server.Get("/readyz").Want(http.StatusOK)
	// A wrong key is no key, and each costs a query.
	exhaust(server.With("not-a-key"), "/v1/cers", http.StatusUnauthorized)

	bintest.Eventually(t, "both limits have lifted", func() bool {
		return admin.Get("/v1/cers").Status == http.StatusOK && server.Get("/openapi.yaml").Status == http.StatusOK
	})
}

// The default limits, a sixteenth as large, so that ten times as much is still a light load.
const (
	mib         = 1 << 20
	recordBytes = 1 * mib
	bundleBytes = 8 * mib
	inFlight    = 32 * mib
	// memoryCap is below what the overload sends, so a process that kept it all would die.
	memoryCap = 9 * inFlight
)

// A capped is one replica whose memory the kernel limits, with a second tenant.
type capped struct {
	*bintest.Server
	t          *testing.T
	sh         bintest.Shell
	pg         *postgres
	neighbour  nodetest.Client
	neighbours int
}

func startCapped(t *testing.T) *capped {
	t.Helper()
	c := &capped{t: t, pg: newPrimary(t)}
	c.sh = newShell(t, "CERTD_DATABASE_URL="+c.pg.url("certd"), "CERTD_LOG_LEVEL=info", "CERTD_METRICS_LISTEN=127.0.0.1:0", "CERTD_KEYLESS_RATE=0",
		fmt.Sprint("CERTD_MAX_RECORD_BYTES=", recordBytes), fmt.Sprint("CERTD_MAX_BUNDLE_BYTES=", bundleBytes),
		fmt.Sprint("CERTD_MAX_IN_FLIGHT_BYTES=", inFlight), fmt.Sprint("GOMEMLIMIT=", memoryCap/2))
	// The limit on data also counts the stacks of threads, used or not.
	c.Server = c.sh.Start("sh", "-ec", fmt.Sprintf("ulimit -s 512; ulimit -d %d; exec certd serve", memoryCap/1024)).Listening()
	c.neighbour = c.With(c.sh.Certd("tenant", "create", "neighbour").Line())
	t.Cleanup(func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID())) // gone if it died, which has failed the test
		t.Logf("under a cap of %d MiB, %s", memoryCap/mib, regexp.MustCompile(`VmHWM.*`).Find(status))
	})
	return c
}

func (c *capped) wantNeighbourServed() {
	c.t.Helper()
	c.neighbours++
	sealed := c.neighbour.Post("/v1/cers", large(fmt.Sprint(c.neighbours))).Want(http.StatusCreated)
	c.neighbour.Get("/v1/cers/" + sealed.Text("certificateHash")).Want(http.StatusOK)
	c.Get("/readyz").Want(http.StatusOK)
}

func (c *capped) awaitNothingHeld() {
	c.t.Helper()
	bintest.Eventually(c.t, "no request bytes are held", func() bool {
		return strings.Contains(c.Metrics().Get("/metrics").String(), "\ncertd_request_bytes_in_flight 0\n")
	})
}

// An outcome is the answer to the request with a number.
type outcome struct {
	bintest.Answer
	number int
}

// flood starts uploads that each announce size bytes and send body, all at once.
func (c *capped) flood(count int, secret, path string, size int, body func(int) []byte, headers ...string) <-chan outcome {
	outcomes := make(chan outcome, count)
	for i := range count {
		upload := c.Upload(secret, path, size, headers...)
		upload.Send(body(i))
		go func() { outcomes <- outcome{upload.Answer(), i} }()
	}
	return outcomes
}

// large is a record as long as one may be.
func large(id string) string {
	head := `{"executionId":"` + id + `","model":"m","output":"yes","input":"`
	return head + strings.Repeat("x", recordBytes-len(head)-2) + `"}`
}

func TestTenTimesOverload(t *testing.T) {
	c := startCapped(t)
	const sent, mostHeld = 10 * inFlight / recordBytes, inFlight / recordBytes
	// With its log locked the tenant commits nothing, so whatever is refused was refused without waiting for the database.
	release := c.pg.hold(`SELECT FROM logs JOIN tenants ON id = tenant_id WHERE name = 'default' FOR UPDATE OF logs`)
	outcomes := c.flood(sent, adminKey, "/v1/cers", recordBytes, func(i int) []byte { return []byte(large(fmt.Sprint(i))) }, "Prefer: return=minimal")
	var refused []int
	for len(refused) < sent-mostHeld {
		o := <-outcomes
		if !isRefusal(o.Answer) {
			t.Fatalf("got %s, want a refusal", o)
		}
		refused = append(refused, o.number)
	}
	c.pg.awaitWaiting(1, "Lock")
	c.wantNeighbourServed()

	release()
	admin, acknowledged := c.With(adminKey), newLedger("default", adminKey)
	for range mostHeld {
		if o := <-outcomes; o.Status == http.StatusCreated {
			acknowledged.note(t, fmt.Sprint(o.number), o.Body)
		} else if !isRefusal(o.Answer) {
			t.Errorf("got %s, want a receipt or a refusal", o)
		}
	}
	if acknowledged.size() == 0 {
		t.Error("the overload let no request through")
	}
	c.awaitNothingHeld()
	acknowledged.note(t, "retried", admin.Post("/v1/cers", large(fmt.Sprint(refused[0]))).Want(http.StatusCreated).Body)
	acknowledged.checkReceipts(t, admin)
	acknowledged.checkLog(t, c.pg)
	audit(c.sh, admin).Want(0)
}

func TestStalledUploadsStarveNobody(t *testing.T) {
	c := startCapped(t)
	const count = 10 * inFlight / bundleBytes
	half := bytes.Repeat([]byte(" "), bundleBytes/2)
	outcomes := c.flood(count, "", "/verify", bundleBytes, func(int) []byte { return half })
	statuses := map[int]int{}
	for i := range count {
		o := <-outcomes
		if statuses[o.Status]++; !isRefusal(o.Answer) && o.Status != http.StatusRequestTimeout {
			t.Errorf("got %s, want a refusal or a time-out", o)
		}
		// By now the uploads that were let in hold all that keyless requests may.
		if i == count/2 {
			c.wantNeighbourServed()
		}
	}
	if statuses[http.StatusRequestTimeout] == 0 || statuses[http.StatusServiceUnavailable] == 0 {
		t.Errorf("some uploads should time out and the rest be refused, but the statuses were %v", statuses)
	}
	c.awaitNothingHeld()
	c.Post("/verify", c.With(adminKey).Post("/v1/cers", execution("a")).Want(http.StatusCreated).String()).Want(http.StatusOK).Is("ok", "true")
}

func TestStalledDownloadsStarveNobody(t *testing.T) {
	c := startCapped(t)
	admin := c.With(adminKey)
	admin.Post("/v1/workflows", `{"id":"large"}`).Want(http.StatusCreated)
	for i := range bundleBytes/recordBytes - 1 {
		admin.Post("/v1/workflows/large/steps", fmt.Sprintf(`{"name":"step %d","output":"%s"}`, i, strings.Repeat("x", recordBytes-1024))).Want(http.StatusCreated)
	}
	path := "/v1/projects/" + admin.Post("/v1/workflows/large/finalize", "").Want(http.StatusCreated).Text("projectHash")

	// Each client takes the head of its reply, and leaves the rest with the server.
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+adminKey)
	var stalled []io.Closer
	for range 10 * inFlight / bundleBytes {
		response, err := c.HTTP.Do(request) //nolint:bodyclose // closed below
		if err != nil {
			t.Fatalf("after %d stalled downloads: %v", len(stalled), err)
		}
		if response.StatusCode == http.StatusOK {
			stalled = append(stalled, response.Body)
		} else if answer := bintest.Read(response, nil); !isRefusal(answer) {
			t.Errorf("got %s, want the project or a refusal", answer)
		}
	}
	c.wantNeighbourServed()
	for _, body := range stalled {
		_ = body.Close()
	}
	c.awaitNothingHeld()
	admin.Get(path).Want(http.StatusOK)
}

// bomb inflates to a gigabyte. A gzip stream may have many members.
func bomb(t *testing.T) []byte {
	t.Helper()
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	if _, err := w.Write(bytes.Repeat([]byte(" "), mib)); err != nil || w.Close() != nil {
		t.Fatal("compress in memory:", err)
	}
	return bytes.Repeat(member.Bytes(), 1024)
}

func TestInputsPastTheLimits(t *testing.T) {
	c := startCapped(t)
	deep := []byte(`{"model":"m","output":1,"input":` + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) + `}`)
	for _, input := range []struct {
		name   string
		body   []byte
		size   int
		header string
		status int
	}{
		{"10,000 levels", deep, len(deep), "Content-Encoding: identity", http.StatusBadRequest},
		{"a gigabyte of gzip", bomb(t), len(bomb(t)), "Content-Encoding: gzip", http.StatusRequestEntityTooLarge},
		{"a gigabyte announced", deep, 1 << 30, "Content-Encoding: identity", http.StatusRequestEntityTooLarge},
	} {
		for _, path := range []string{"/v1/cers", "/v1/projects", "/verify"} {
			body := func(int) []byte { return input.body }
			if o := <-c.flood(1, adminKey, path, input.size, body, input.header); o.Status != input.status {
				t.Errorf("%s to %s got %s, want %d", input.name, path, o, input.status)
			}
			const crowd = 40
			outcomes := c.flood(crowd, adminKey, path, input.size, body, input.header)
			c.wantNeighbourServed()
			for range crowd {
				if o := <-outcomes; o.Status != input.status && !isRefusal(o.Answer) {
					t.Errorf("%s to %s, in a crowd, got %s", input.name, path, o)
				}
			}
			c.awaitNothingHeld()
		}
	}
	admin := c.With(adminKey)
	admin.Post("/v1/cers/batch", strings.Repeat("{}\n", 10_001)).Want(http.StatusUnprocessableEntity)
	admin.Post("/v1/cers", execution("the first to be stored")).Want(http.StatusCreated).Is("logIndex", "0")
}
