// Package nodetest runs real replicas on a real PostgreSQL, for tests. A
// package that uses it needs a TestMain that calls pgtest.Main.
package nodetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"certd/internal/attest"
	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/node"
	"certd/internal/pgtest"
	"certd/internal/store"
	"certd/internal/web"
)

// A Server is one replica, and a client of it with the admin key of the tenant "default".
type Server struct {
	Client
	*node.Node
	Config node.Config
	Logs   *observer.ObservedLogs
	// Stop ends the replica before the test does.
	Stop func()

	ahead    *atomic.Int64
	tampered bool
}

// Start runs a replica on a new database. Each option may change its configuration.
func Start(t testing.TB, options ...func(*node.Config)) *Server {
	t.Helper()
	keyring, err := attest.NewKeyring("test.example", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	ahead := new(atomic.Int64)
	s := start(t, ahead, node.Config{
		Store:  store.Config{URL: pgtest.New(t), Keyring: keyring},
		Limits: intake.DefaultLimits, Load: web.Limits{InFlightBytes: web.DefaultLimits.InFlightBytes}, SweepInterval: time.Hour,
		Clock: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) },
	}, options)
	s.Client = s.Tenant("default")
	return s
}

// Replica runs another replica on the same database, with the same keyring and clock.
func (s *Server) Replica(options ...func(*node.Config)) *Server {
	s.T.Helper()
	config := s.Config
	config.Trust.Keys = nil
	replica := start(s.T, s.ahead, config, options)
	replica.Secret = s.Secret
	return replica
}

func start(t testing.TB, ahead *atomic.Int64, config node.Config, options []func(*node.Config)) *Server {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	config.Log = zap.New(core)
	for _, option := range options {
		option(&config)
	}
	n, err := node.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(n.Handler)
	stop := sync.OnceFunc(func() {
		server.Close()
		n.Close()
	})
	t.Cleanup(func() {
		if stop(); t.Failed() {
			for _, line := range logs.FilterLevelExact(zap.ErrorLevel).All() {
				t.Log(line.Message, line.ContextMap())
			}
		}
	})
	return &Server{Client: Client{T: t, URL: server.URL, HTTP: server.Client()}, Node: n, Config: config, Logs: logs, Stop: stop, ahead: ahead}
}

// Advance moves the clock of every replica forward.
func (s *Server) Advance(d time.Duration) { s.ahead.Add(int64(d)) }

// Tenant makes a tenant, and returns a client with its admin key.
func (s *Server) Tenant(name string) Client {
	s.T.Helper()
	secret := auth.NewSecret()
	if err := s.Notary.CreateTenant(s.T.Context(), name, secret); err != nil {
		s.T.Fatal(err)
	}
	return s.With(secret)
}

// SQL runs a statement as the database's owner, and returns the first column of each row as text.
func (s *Server) SQL(sql string, args ...any) []string {
	s.T.Helper()
	conn, err := pgx.Connect(s.T.Context(), s.Config.Store.URL)
	if err != nil {
		s.T.Fatal(err)
	}
	defer conn.Close(s.T.Context())
	rows, _ := conn.Query(s.T.Context(), sql, append([]any{pgx.QueryExecModeSimpleProtocol}, args...)...)
	texts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) { return string(row.RawValues()[0]), nil })
	if err != nil {
		s.T.Fatalf("%s: %v", sql, err)
	}
	return texts
}

// A Client calls a replica with one key, or with none.
type Client struct {
	T      testing.TB
	URL    string
	Secret string
	HTTP   *http.Client
}

// With returns the client with another secret.
func (c Client) With(secret string) Client {
	c.Secret = secret
	return c
}

// Key makes a key with a role, or with capabilities, and returns a client that uses it.
func (c Client) Key(name string, roleOrCapabilities ...string) Client {
	c.T.Helper()
	var w canon.Writer
	w.BeginObject("")
	w.String("name", name)
	if _, isRole := auth.Roles[roleOrCapabilities[0]]; isRole {
		w.String("role", roleOrCapabilities[0])
	} else {
		w.Strings("capabilities", roleOrCapabilities)
	}
	w.EndObject()
	return c.With(c.Post("/v1/keys", string(w.Bytes())).Want(http.StatusCreated).Text("key"))
}

// Get sends a GET.
func (c Client) Get(path string, headers ...string) *Reply {
	c.T.Helper()
	return c.Do(http.MethodGet, path, "", headers...)
}

// Post sends a POST.
func (c Client) Post(path, body string, headers ...string) *Reply {
	c.T.Helper()
	return c.Do(http.MethodPost, path, body, headers...)
}

// Do sends a request. Each header is "Name: value".
func (c Client) Do(method, path, body string, headers ...string) *Reply {
	c.T.Helper()
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, strings.NewReader(body))
	if err != nil {
		c.T.Fatal(err)
	}
	if c.Secret != "" {
		request.Header.Set("Authorization", "Bearer "+c.Secret)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		c.T.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		c.T.Fatal(err)
	}
	return &Reply{t: c.T, what: method + " " + path, Status: response.StatusCode, Header: response.Header, Body: data}
}

// A Reply is a whole HTTP response.
type Reply struct {
	t      testing.TB
	what   string
	Status int
	Header http.Header
	Body   []byte
}

func (r *Reply) String() string { return string(r.Body) }

// Want ends the test unless the reply has a status and, if one is given, a code.
func (r *Reply) Want(status int, code ...string) *Reply {
	r.t.Helper()
	if r.Status != status || (len(code) > 0 && r.Text("code") != code[0]) {
		r.t.Fatalf("%s: got %d, want %d %s: %.2000s", r.what, r.Status, status, strings.Join(code, ""), r.Body)
	}
	return r
}

// Value returns what lies at a path of names and positions in the JSON, such as "cer/snapshot/model" or "items/0".
func (r *Reply) Value(path string) canon.Value {
	r.t.Helper()
	v, err := canon.Parse(r.Body)
	if err != nil {
		r.t.Fatalf("%s: %v: %.2000s", r.what, err, r.Body)
	}
	for step := range strings.SplitSeq(path, "/") {
		if step != "" {
			v = child(v, step)
		}
	}
	return v
}

func child(v canon.Value, step string) canon.Value {
	for i, item := range v.Items() {
		if canon.ItemPointer("", i) == "/"+step {
			return item
		}
	}
	return v.Get(step)
}

// Text returns the string at a path, or the canonical JSON of anything else. It is empty if nothing is there.
func (r *Reply) Text(path string) string {
	r.t.Helper()
	v := r.Value(path)
	if v.Kind() == canon.String {
		return v.Text()
	}
	return string(v.Bytes())
}

// Is fails the test unless each path, followed by its expected Text, matches.
func (r *Reply) Is(pathsAndTexts ...string) *Reply {
	r.t.Helper()
	for i := 0; i < len(pathsAndTexts); i += 2 {
		if got := r.Text(pathsAndTexts[i]); got != pathsAndTexts[i+1] {
			r.t.Errorf("%s: %s is %.500q, want %.500q, in %.1000s", r.what, pathsAndTexts[i], got, pathsAndTexts[i+1], r.Body)
		}
	}
	return r
}

// Lines returns each line of an NDJSON reply as a reply of its own, with the line's status if it has one.
func (r *Reply) Lines() []*Reply {
	var lines []*Reply
	for data := range bytes.Lines(r.Body) {
		line := &Reply{t: r.t, what: r.what, Status: r.Status, Header: r.Header, Body: data}
		if status, ok := line.Value("status").Int(); ok {
			line.Status = int(status)
		}
		lines = append(lines, line)
	}
	return lines
}
