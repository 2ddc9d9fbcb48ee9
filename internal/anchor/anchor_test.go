package anchor_test

import (
	"bytes"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/digitorus/timestamp"

	"certd/internal/anchor"
	"certd/internal/node"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
	"certd/internal/verify"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const interval = 20 * time.Millisecond

// with sends checkpoints to the peers, and trusts them. tsa may be nil.
func with(tsa *authority, witnesses ...*witness) func(*node.Config) {
	return func(c *node.Config) {
		c.Anchors, c.Trust = anchor.Config{Interval: interval}, verify.Trust{}
		if tsa != nil {
			c.Anchors.Authority, c.Trust.TSARoots = &tsa.Authority, tsa.Roots
		}
		for _, w := range witnesses {
			c.Anchors.Witnesses, c.Trust.Witnesses = append(c.Anchors.Witnesses, w.Witness), append(c.Trust.Witnesses, w.Key)
		}
	}
}

// await looks until background work has had an effect.
func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); <-time.After(interval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// seal seals a record, and returns the path of its package with a proof.
func seal(c nodetest.Client) string {
	c.T.Helper()
	return "/v1/cers/" + c.Post("/v1/cers", `{"model":"m","input":"a","output":"b"}`).Want(http.StatusCreated).Text("certificateHash") + "?proof=true"
}

// awaitVouchers waits until a package verifies with the word of exactly these peers, in the order of the node's trust.
func awaitVouchers(c nodetest.Client, path string, want ...string) {
	c.T.Helper()
	await(c.T, fmt.Sprint("a package vouched for by ", want), func() bool {
		verdict := c.Post("/verify", c.Get(path).Want(http.StatusOK).String()).Is("ok", "true")
		var got []string
		for _, name := range verdict.Value("log/witnesses").Items() {
			got = append(got, name.Text())
		}
		if verdict.Text("timestampedAt") != "" {
			got = append(got, "tsa")
		}
		return slices.Equal(got, want)
	})
}

func metric(s *nodetest.Server, name, peer string) float64 {
	s.T.Helper()
	for _, family := range must(s.Metrics.Gather()) {
		for _, m := range family.GetMetric() {
			if family.GetName() == name && m.GetLabel()[0].GetValue() == peer {
				return m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	s.T.Fatalf("there is no %s for %s", name, peer)
	return 0
}

func lag(s *nodetest.Server, peer string) float64 { return metric(s, "certd_anchor_lag_seconds", peer) }

func awaitNoLag(s *nodetest.Server, peers ...string) {
	s.T.Helper()
	for _, peer := range peers {
		await(s.T, "no lag for "+peer, func() bool { return lag(s, peer) == 0 })
	}
}

func warnings(s *nodetest.Server) (texts []string) {
	for _, line := range s.Logs.FilterMessage("a checkpoint was not anchored").All() {
		texts = append(texts, fmt.Sprint(line.ContextMap()))
	}
	return texts
}

func awaitWarning(s *nodetest.Server, want string) {
	s.T.Helper()
	await(s.T, "a warning that says "+want, func() bool { return strings.Contains(strings.Join(warnings(s), "\n"), want) })
}

func TestAnOutageOnlyRaisesTheLag(t *testing.T) {
	t.Parallel()
	up, flaky, tsa := newWitness(t, "up"), newWitness(t, "flaky"), newAuthority(t, nil)
	flaky.suffer(down)
	tsa.suffer(down)
	s := nodetest.Start(t, with(tsa, up, flaky))
	path := seal(s.Client)
	awaitVouchers(s.Client, path, "up")
	awaitNoLag(s, up.Name())
	first := s.Get("/v1/log").Text("anchor/at")

	s.Advance(time.Minute)
	for _, peer := range []string{flaky.Name(), "tsa"} {
		await(t, "a counted failure", func() bool { return metric(s, "certd_anchor_failures_total", peer) > 0 })
		if got := lag(s, peer); got < 60 {
			t.Errorf("the lag of %s is %v, want a minute or more", peer, got)
		}
	}
	s.Get("/readyz").Want(http.StatusOK)

	// The log has not grown, and each is asked again all the same.
	asked := up.calls.Load()
	tsa.recover()
	awaitVouchers(s.Client, path, "up", "tsa")
	flaky.recover()
	awaitVouchers(s.Client, path, "up", "flaky", "tsa")
	awaitNoLag(s, up.Name(), flaky.Name(), "tsa")
	s.Get("/v1/log").Is("anchor/at", first)
	if again := up.calls.Load() - asked; again != 0 {
		t.Errorf("a witness that had cosigned was asked %d more times", again)
	}
}

func TestASilentWitnessHoldsUpNobody(t *testing.T) {
	t.Parallel()
	mute, up, tsa := newWitness(t, "mute"), newWitness(t, "up"), newAuthority(t, nil)
	mute.suffer(silent)
	s := nodetest.Start(t, with(tsa, mute, up))
	other := s.Tenant("other")
	for _, c := range []nodetest.Client{s.Client, other, s.Client, other} {
		awaitVouchers(c, seal(c), "up", "tsa")
	}
	// Each call to it is either still open, one for each tenant, or has timed out.
	if open := mute.calls.Load() - int64(metric(s, "certd_anchor_failures_total", mute.Name())); open > 2 {
		t.Errorf("%d calls to the silent witness are open", open)
	}
}

func TestBadRepliesAreNotStored(t *testing.T) {
	t.Parallel()
	reply := func(status int, body string) fault {
		return func(w http.ResponseWriter, _ *http.Request, _ func() []byte) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	elsewhere := newWitness(t, "elsewhere")
	w := newWitness(t, "w")
	w.suffer(down)
	w.URL.RawQuery = "token=hush"
	s := nodetest.Start(t, with(nil, w))
	path := seal(s.Client)
	for _, c := range []struct {
		want  string
		fault fault
	}{
		{"no valid cosignature", reply(http.StatusOK, "")},
		{"at most 64 KiB", reply(http.StatusOK, strings.Repeat("x", 1<<20))},
		{"give its operator the origin", reply(http.StatusNotFound, "")},
		{"without its size", reply(http.StatusConflict, "-1\n")},
		{"more than the log has", reply(http.StatusConflict, "99\n")},
		{"4 times in a row", reply(http.StatusConflict, "0\n")},
		{"another history", reply(http.StatusUnprocessableEntity, "")},
		{"EOF", func(http.ResponseWriter, *http.Request, func() []byte) { panic(http.ErrAbortHandler) }},
		{"307 Temporary Redirect", func(w http.ResponseWriter, r *http.Request, _ func() []byte) {
			http.Redirect(w, r, elsewhere.URL.String(), http.StatusTemporaryRedirect)
		}},
		{"no valid cosignature", func(w http.ResponseWriter, _ *http.Request, healthy func() []byte) {
			line := healthy()
			_, _ = w.Write(slices.Concat(line[:max(len(line)-20, 0)], bytes.Repeat([]byte("A"), 17), []byte("==\n")))
		}},
	} {
		s.Logs.TakeAll()
		w.suffer(c.fault)
		awaitWarning(s, c.want)
		s.Get("/v1/log").Is("anchor", "")
		if all := fmt.Sprint(warnings(s)); strings.Contains(all, "hush") {
			t.Errorf("the URL's token is in the log: %s", all)
		}
	}
	if elsewhere.calls.Load() > 0 {
		t.Error("a redirect was followed")
	}
	w.recover()
	awaitVouchers(s.Client, path, "w")
}

func TestBadStampsAreNotStored(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	seal(s.Client)
	untrusted := newAuthority(t, nil)
	untrusted.Roots = newAuthority(t, nil).Roots
	for _, c := range []struct {
		want string
		tsa  *authority
	}{
		{"nonce", newAuthority(t, func(s *timestamp.Timestamp) { s.Nonce = big.NewInt(7) })},
		{"nonce", newAuthority(t, func(s *timestamp.Timestamp) { s.Nonce = nil })},
		{"hashed messages don't match", newAuthority(t, func(s *timestamp.Timestamp) { s.HashedMessage[0]++ })},
		{"ahead of this server's", newAuthority(t, func(s *timestamp.Timestamp) { s.Time = s.Time.Add(time.Hour) })},
		{"unknown authority", untrusted},
	} {
		replica := s.Replica(with(c.tsa))
		awaitWarning(replica, c.want)
		replica.Stop()
		s.Get("/v1/log").Is("anchor", "")
	}
}

func TestReplicasAddToOneAnchor(t *testing.T) {
	t.Parallel()
	a, b, tsa := newWitness(t, "a"), newWitness(t, "b"), newAuthority(t, nil)
	s := nodetest.Start(t, with(tsa, a, b), func(c *node.Config) { c.Anchors = anchor.Config{} })
	for _, option := range []func(*node.Config){with(nil, a), with(nil, b), with(tsa), with(tsa, a)} {
		s.Replica(option)
	}
	for range 5 {
		path := seal(s.Client)
		awaitVouchers(s.Client, path, "a", "b", "tsa")
		if proof := s.Get(path).Text("proof"); strings.Count(proof, "— ") != 3 {
			t.Errorf("want the log's signature and two more in:\n%s", proof)
		}
	}
}

func TestAWitnessThatAnotherReplicaMovedOnIsNoFault(t *testing.T) {
	t.Parallel()
	w := newWitness(t, "w")
	s := nodetest.Start(t)
	seal(s.Client)
	arrived, release := make(chan struct{}), make(chan struct{})
	w.suffer(func(out http.ResponseWriter, r *http.Request, healthy func() []byte) {
		w.recover()
		close(arrived)
		select {
		case <-release:
		case <-r.Context().Done():
		}
		out.WriteHeader(http.StatusConflict)
		_, _ = out.Write(healthy())
	})
	slow := s.Replica(with(nil, w))
	<-arrived
	awaitVouchers(s.Replica(with(nil, w)).Client, seal(s.Client), "w")
	close(release)
	awaitNoLag(slow, w.Name())
	if got := warnings(slow); len(got) > 0 {
		t.Errorf("the slower replica warned: %s", got)
	}
}

func TestAnswersThatComeSoonAreStoredTogether(t *testing.T) {
	t.Parallel()
	w, tsa := newWitness(t, "w"), newAuthority(t, nil)
	s := nodetest.Start(t)
	seal(s.Client)
	cosigned := make(chan struct{})
	w.suffer(func(out http.ResponseWriter, _ *http.Request, healthy func() []byte) {
		_, _ = out.Write(healthy())
		close(cosigned)
	})
	tsa.suffer(func(out http.ResponseWriter, _ *http.Request, healthy func() []byte) {
		<-cosigned
		_, _ = out.Write(healthy())
	})
	s.SQL(`ALTER TABLE anchors ADD CHECK (cosigned = (stamp IS NOT NULL))`)

	var running sync.WaitGroup
	db, tenant := openStore(s)
	config := anchor.Config{Witnesses: []anchor.Witness{w.Witness}, Authority: &tsa.Authority, Interval: time.Hour}
	if err := anchor.New(config, db, time.Now, s.Config.Log, s.Metrics, &running).Round(t.Context(), tenant); err != nil {
		t.Fatal(err)
	}
	running.Wait()
	s.Get("/v1/log").Is("anchor/cosigned", "true", "anchor/stamped", "true")
}

func TestADamagedAnchorIsMadeAgain(t *testing.T) {
	t.Parallel()
	peers := with(newAuthority(t, nil), newWitness(t, "w"))
	s := nodetest.Start(t)
	path := seal(s.Client)
	for _, damage := range []string{
		`size = size`, // the first pass makes the anchor
		`checkpoint = 'junk'`, `checkpoint = checkpoint || 'junk'`, `stamp = 'junk'`,
		`checkpoint = overlay(checkpoint PLACING 'AAAAAAAA' FROM length(checkpoint) - 20)`,
	} {
		s.SQL(`UPDATE anchors SET ` + damage)
		replica := s.Replica(peers)
		awaitVouchers(replica.Client, path, "w", "tsa")
		replica.Stop()
	}
}

func TestARestartedLogIsAnchoredUnderItsNewOrigin(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, with(nil, newWitness(t, "w")))
	awaitVouchers(s.Client, seal(s.Client), "w")
	restarted := must(s.Notary.RestartLog(t.Context(), "default"))
	path := seal(s.Client)
	awaitVouchers(s.Client, path, "w")
	s.Post("/verify", s.Get(path).String()).Is("log/origin", restarted.Origin.String())
}
