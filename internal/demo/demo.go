// Package demo seeds a running server, through its HTTP API, with a few agent
// runs for a newcomer to look at. Everything in them is made up.
package demo

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"text/template"
	"time"

	"certd/internal/canon"
	"certd/internal/cer"
)

//go:embed runs/*.tmpl
var runs embed.FS

// marker is the workflow that is started last, by which a later run knows that all is there.
const marker = "demo-supplier-review"

// Seed adds the runs with an admin's key, and reports false if they were there already.
// It changes no policy or setting, and revokes the keys that it makes.
func Seed(ctx context.Context, url, secret string) (seeded bool, err error) {
	admin := client{url: url, secret: secret}
	if _, err := admin.call(ctx, http.MethodGet, "/v1/workflows/"+marker, nil); err == nil || hasStatus(err, http.StatusGone) {
		return false, nil
	} else if !hasStatus(err, http.StatusNotFound) {
		return false, err
	}

	// The agent is a key of its own, or the admin could not approve what it proposes.
	agent, err := admin.makeKey(ctx, "agent")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, admin.revoke(ctx, agent)) }()
	approver, err := admin.makeKey(ctx, "approver")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, admin.revoke(ctx, approver)) }()

	began := time.Now().Add(-2 * time.Minute)
	bodies, err := template.New("").Funcs(template.FuncMap{
		// Ids carry the key's suffix, so that what an interrupted run left behind is not in the way.
		"id": func(name string) string { return "demo-" + name + strings.TrimPrefix(agent.name, "demo-agent") },
		"at": func(seconds float64) string {
			return cer.FormatTime(began.Add(time.Duration(seconds * float64(time.Second))))
		},
	}).ParseFS(runs, "runs/*.tmpl")
	if err != nil {
		return false, err
	}
	s := script{bodies: bodies}
	s.play(ctx, agent.client, approver.client)
	return s.err == nil, s.err
}

// A script sends named bodies until one fails.
type script struct {
	bodies *template.Template
	err    error
}

func (s *script) post(ctx context.Context, by client, path, name string) (reply canon.Value) {
	var body bytes.Buffer
	if s.err == nil {
		s.err = s.bodies.ExecuteTemplate(&body, name, marker)
	}
	if s.err == nil {
		reply, s.err = by.call(ctx, http.MethodPost, path, body.Bytes())
	}
	return reply
}

func (s *script) play(ctx context.Context, agent, approver client) {
	// The tenant's own policy decides, so the refund goes only as far as that lets it.
	refund := s.post(ctx, agent, "/v1/actions", "refund proposal")
	action := "/v1/actions/" + refund.Get("id").Text()
	if refund.Get("state").Is("pending") {
		refund = s.post(ctx, approver, action+"/approvals", "refund approval")
	}
	if refund.Get("state").Is("approved") {
		s.post(ctx, agent, action+"/start", "refund start")
		s.post(ctx, agent, action+"/outcome", "refund outcome")
	}
	s.post(ctx, agent, "/v1/actions", "order proposal")

	for _, name := range []string{"chat", "chat follow-up", "confidential", "hash only"} {
		s.post(ctx, agent, "/v1/cers", name)
	}
	for _, name := range []string{"refund", "claim"} {
		workflow := "/v1/workflows/" + s.post(ctx, agent, "/v1/workflows", name).Get("id").Text()
		s.post(ctx, agent, workflow+"/steps", name+" steps")
		s.post(ctx, agent, workflow+"/finalize", name+" end")
	}

	s.post(ctx, agent, "/v1/workflows", "review")
	s.post(ctx, agent, "/v1/workflows/"+marker+"/steps", "review steps")
}

type key struct {
	client
	id, name string
}

// makeKey makes a short-lived key under the first free name, as a name is never used twice.
func (c client) makeKey(ctx context.Context, role string) (key, error) {
	const mostTries = 100
	name := "demo-" + role
	for try := 1; ; try++ {
		body := fmt.Appendf(nil, `{"name":%q,"role":%q,"expiresAt":%q}`, name, role, cer.FormatTime(time.Now().Add(24*time.Hour)))
		reply, err := c.call(ctx, http.MethodPost, "/v1/keys", body)
		if !hasStatus(err, http.StatusConflict) || try == mostTries {
			return key{client{c.url, reply.Get("key").Text()}, reply.Get("id").Text(), name}, err
		}
		name = "demo-" + role + "-" + strconv.Itoa(try+1)
	}
}

func (c client) revoke(ctx context.Context, k key) error {
	_, err := c.call(context.WithoutCancel(ctx), http.MethodDelete, "/v1/keys/"+k.id, nil)
	return err
}
