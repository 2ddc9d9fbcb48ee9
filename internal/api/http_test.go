package api_test

import (
	"strings"
	"testing"

	"certd/internal/node"
	"certd/internal/nodetest"
)

func TestHeadersAsTheRFCsHaveThem(t *testing.T) {
	s := serve(t)
	for prefer, minimal := range map[string]bool{
		`return="minimal"`: true, `respond-async, RETURN = minimal; a=b`: true,
		`return=representation, return=minimal`: false, `handling=minimal`: false,
	} {
		if reply := s.Post("/v1/cers", execution(), "Prefer: "+prefer).Want(201); reply.Value("cer").Exists() == minimal {
			t.Errorf("Prefer: %s gave %s", prefer, reply)
		}
	}
	for _, c := range []struct {
		reply        *nodetest.Reply
		header, want string
	}{
		{s.With("").Get("/v1/cers"), "WWW-Authenticate", `Bearer realm="certd"`},
		{s.With("wrong").Get("/v1/cers"), "WWW-Authenticate", `Bearer realm="certd", error="invalid_token"`},
		{s.Post("/v1/cers", "{}", "Content-Encoding: br"), "Accept-Encoding", "gzip"},
		{s.Do("PUT", "/v1/cers", ""), "Allow", "GET, HEAD, POST"},
	} {
		if got := c.reply.Header.Get(c.header); got != c.want {
			t.Errorf("%s is %q, want %q", c.header, got, c.want)
		}
	}
}

func TestANewcomersSlipsAreNamed(t *testing.T) {
	s := serve(t)
	refused := s.Post("/v1/cers", `{"name": "lookup", "input": 1, "output": 2}`).Want(400).Is("errors/0/pointer", "/kind")
	if summary := s.Post("/verify", refused.String()).Is("code", "SCHEMA_ERROR").Text("summary"); !strings.Contains(summary, "refusal that was saved") {
		t.Errorf("summary = %s", summary)
	}
	s.Post("/v1/keys", `{"name": "k", "role": "agent", "expiresAt": "0001-01-01T00:00:00Z"}`).Want(422).Is("errors/0/pointer", "/expiresAt")
	s.Post("/v1/cers/batch", execution()+"\n"+execution()).Want(200)
	s.Get("/v1/cers?to=0001-01-01T00:00:00Z").Want(200).Is("items", "[]")
	unchecked(s.Client).Post("/verify", s.Get("/v1/export?format=jsonl").String()).Want(200).Is("ok", "true", "counts/records", "2")
}

func TestABodyThatCanNeverFitIsNotToBeRetried(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, func(c *node.Config) { c.Load.InFlightBytes = 1 << 20 })
	s.With("").Post("/verify", strings.Repeat(" ", 600<<10)).Want(413, "TOO_LARGE")
}
