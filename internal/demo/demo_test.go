package demo_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"certd/internal/demo"
	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func seed(t *testing.T, c nodetest.Client, want bool) {
	t.Helper()
	if seeded, err := demo.Seed(t.Context(), c.URL, c.Secret); err != nil || seeded != want {
		t.Fatalf("Seed = %v, %v; want %v", seeded, err, want)
	}
}

func TestSeedTwice(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	seed(t, s.Client, true)
	size := s.Get("/v1/log").Text("size")
	seed(t, s.Client, false)
	s.Get("/v1/log").Is("size", size)

	s.Get("/v1/workflows/demo-claim").Is("state", "finalized", "steps/5/parentStepIds", `["cover","quote","fraud"]`)
	s.Post("/verify", s.Get("/v1/export").String()).Is("status", "VERIFIED")
	actions := s.Get("/v1/actions").Is("items/0/state", "pending", "items/1/state", "verified")
	s.Post("/v1/actions/"+actions.Text("items/0/id")+"/approvals", `{"approved":true}`).Is("state", "approved")
	for _, key := range s.Get("/v1/keys").Value("items").Items() {
		if !key.Get("name").Is("admin") && !key.Get("revokedAt").Exists() {
			t.Errorf("the key %s was left live", key.Bytes())
		}
	}
}

func TestSeedAfterAnInterruptedRunAndUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	s.Key("demo-agent", "agent").Post("/v1/workflows", `{"id":"demo-refund"}`).Want(http.StatusCreated)
	policy := s.Do(http.MethodPut, "/v1/policy", `{"rules":[{"name":"none","when":"true","effect":"deny"}]}`).Want(http.StatusOK)
	seed(t, s.Client, true)
	s.Get("/v1/workflows/demo-refund-2").Is("state", "finalized")
	s.Get("/v1/policy").Is("policyHash", policy.Text("policyHash"))
}

func TestSeedSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	for secret, want := range map[string]string{"wrong": "unknown, expired or revoked", s.Key("v", "viewer").Secret: "lacks the capability admin"} {
		if _, err := demo.Seed(t.Context(), s.URL, secret); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
