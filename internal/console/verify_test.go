package console_test

import (
	"net/http"
	"strings"
	"testing"

	"certd/internal/canon"
	"certd/internal/node"
	"certd/internal/nodetest"
)

func TestVerifyPage(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	s := nodetest.Start(t, func(c *node.Config) { c.Limits.BundleBytes = limit })
	sealed := s.Post("/v1/cers", `{"model":"m","input":"a","output":"allow","meta":{"note":1}}`)
	signed := sealed.String()
	admin := signIn(s.Client)
	pack, lines := admin.get("/console/export").String(), admin.get("/console/export?format=jsonl").String()
	foreign := nodetest.Start(t)
	foreign.Post("/v1/cers", `{"model":"m","input":"a","output":"b"}`)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(signed, ""), "\x00") + "\x00"

	// A closed node has no database, and its handler goes on serving.
	v := stranger(s.Client)
	s.Close()
	v.open("/verify").has("Verify a file")
	for name, c := range map[string]struct {
		file, tone string
		texts      []string
	}{
		"signed": {signed, "good", []string{"Verified: signed", "Requested by key admin", "What is unprotected", "/cer/meta"}},
		"UTF-16": {utf16, "good", []string{"Verified: signed"}},
		"bare":   {sealed.Text("cer"), "caution", []string{"Unsigned", "anyone could have made it", "No trusted signature"}},
		"edited": {strings.Replace(signed, "allow", "deny", 1), "bad", []string{"Where /cer/snapshot/output",
			"Expected " + canon.Sum([]byte("allow")).String(), "Observed " + canon.Sum([]byte("deny")).String()}},
		"no artifact":  {`{"a":1}`, "bad", []string{"not a record"}},
		"cut short":    {signed[:100], "neutral", []string{"Unreadable", "cut short"}},
		"empty":        {"", "neutral", []string{"Unreadable", "empty"}},
		"error page":   {"<html>Bad gateway</html>", "neutral", []string{"Unreadable", "HTML"}},
		"too large":    {strings.Repeat(" ", limit+1), "neutral", []string{"Unreadable", "at most 1048576 bytes"}},
		"pack":         {pack, "good", []string{"Completeness Passed", "Holds 1 record, 0 projects and 0 events"}},
		"cut pack":     {pack[:len(pack)/2], "neutral", []string{"Unreadable"}},
		"foreign pack": {foreign.Get("/v1/export").String(), "bad", []string{"Verification failed", "What is wrong"}},
		"lines":        {lines, "good", []string{"Completeness Not shown"}},
	} {
		r := v.upload("file", c.file)
		v.read(r).has(c.texts...)
		if body := r.String(); !strings.Contains(body, `class="verdict `+c.tone) || (c.tone != "good" && strings.Contains(body, ` good"`)) {
			t.Errorf("%s does not look %s: %s", name, c.tone, body)
		}
	}
	v.read(v.upload("text", signed).Want(http.StatusOK)).has("Verified: signed")
}

func TestEditsInTheDatabaseShow(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	project := finish(s.Client, "w", `[{"name":"first","output":"x"},{"name":"second","output":"allow"}]`)
	record := "/console/records/" + s.Get("/v1/workflows/w").Text("steps/1/certificateHash")
	s.SQL(`UPDATE entries SET body = convert_to(replace(convert_from(body, 'UTF8'), '"allow"', '"deny"'), 'UTF8') RETURNING log_index`)
	v.open(record).has("Verification failed", "/cer/snapshot/output").lacks("Verified")
	v.open(project).has("Verification failed", "Hashes agree 2. second", "Failed Details").lacks("Verified")
	v.open("/console/workflows/w").has("Verified 2. second", "Failed Details")
}

func TestOverviewShowsTheLastAnchor(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	seal(s.Client, `{"model":"m","input":"a","output":"b"}`)
	v := signIn(s.Client)
	v.open("/console/").has("Last anchor None")
	s.SQL(`INSERT INTO anchors (tenant_id, size, anchored_at, checkpoint, cosigned)
		SELECT id, 1, '2027-01-01T10:00:00Z', $1::text::bytea, true FROM tenants RETURNING size`, s.Get("/v1/log/default/checkpoint").String())
	v.open("/console/").has("Last anchor Witnessed up to size 1, 1 Jan 2027, 10:00:00 UTC")
	signIn(s.Key("reader", "viewer")).open("/console/").lacks("Last anchor")
}
