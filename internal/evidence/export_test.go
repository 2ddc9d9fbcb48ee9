package evidence_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"certd/internal/evidence"
)

func TestExportRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.seal(1, "secret")
	s.With("").Get("/v1/export").Want(http.StatusUnauthorized)
	s.Key("viewer", "viewer").Get("/v1/export").Want(http.StatusForbidden)
	for _, query := range []string{"format=pdf", "fromIndex=2&toIndex=1", "fromIndex=-1", "fromIndex=0&model=m", "proof=false", "limit=1"} {
		s.Get("/v1/export?" + query).Want(http.StatusBadRequest)
	}
	s.Get("/v1/export?fromIndex=99").Want(http.StatusUnprocessableEntity)
	wantPass(t, s.verify(s.pack("toIndex=99")), true, "the whole log")
	if body := s.Get("/v1/export?format=jsonl&model=none").Want(http.StatusOK).Body; len(body) > 0 {
		t.Errorf("an empty export holds %s", body)
	}
	if body := s.Tenant("other").Get("/v1/export?format=csv").Want(http.StatusOK).String(); strings.Contains(body, "secret") {
		t.Errorf("another tenant's export holds %s", body)
	}
	s.SQL(`UPDATE logs SET edge = sha256(edge)`)
	s.Get("/v1/export").Want(http.StatusServiceUnavailable, "LOG_UNTRUSTED")
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	models := [][2]string{{"=2+3", "'=2+3"}, {"+1", "'+1"}, {"-1", "'-1"}, {"@a", "'@a"}, {" =1", "' =1"}, {"a;=1", "a;'=1"}, {"＝1", "'＝1"},
		{`a,"b"`, `a,"b"`}, {"gpt-4", "gpt-4"}, {"<script>", "<script>"}}
	for _, model := range models {
		s.Post("/v1/cers", fmt.Sprintf(`{"model":%q,"input":"<img src=x>","output":"ok \ud83d"}`, model[0])).Want(http.StatusCreated)
	}
	p := s.pack("kind=execution")
	wantPass(t, s.verify(p), false)
	rows := must(csv.NewReader(strings.NewReader(p["entries.csv"])).ReadAll())
	for i, model := range models {
		if got := rows[i+1][slices.Index(rows[0], "model")]; got != model[1] {
			t.Errorf("the model %q is the cell %q, want %q", model[0], got, model[1])
		}
	}
	if alone := s.Get("/v1/export?format=csv&kind=execution").String(); alone != p["entries.csv"] || !strings.HasSuffix(alone, ",10\n") {
		t.Errorf("the table alone differs from the pack's, or lacks its end: %s", alone)
	}
	if page := p["report.html"]; strings.Contains(page, "<script") || strings.Contains(page, "<img") || !strings.Contains(page, "&lt;img src=x&gt;") {
		t.Errorf("the report does not keep text as text: %s", page)
	}
	s.Get("/v1/export?format=jsonl&kind=execution").Lines()[0].Is("cer/snapshot/model", "=2+3")
}

func TestJSONLinesShowNoCompleteness(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	check := func(text string) (*evidence.PackVerdict, error) {
		return evidence.VerifyLines(strings.NewReader(text), s.verifier)
	}
	whole := s.Get("/v1/export?format=jsonl").String()
	lines := slices.Collect(strings.Lines(whole))
	wantPass(t, &must(check(whole)).Result, false, "shows no completeness")
	wantFail(t, &must(check(strings.Join(lines[1:], ""))).Result, evidence.EntryMissing)
	wantFail(t, &must(check(strings.Replace(whole, `"yes"`, `"yet"`, 1))).Result, "")
	for _, cut := range []string{strings.Join(lines[:len(lines)-1], ""), whole[:len(whole)-9]} {
		if _, err := check(cut); err == nil {
			t.Error("an export that was cut short got a verdict")
		}
	}
	s.Post("/verify?require=logged", lines[len(lines)-1]).Is("ok", "true")

	spaced := "\n" + strings.Join(lines, " \r\n") + "\n\n"
	s.Post("/verify", spaced).Is("ok", "true").Is("counts/entries", strconv.Itoa(len(lines)))
	wantFail(t, &must(check(strings.Replace(spaced, lines[1], "\n", 1))).Result, evidence.EntryMissing)
	for text, want := range map[string]string{lines[0] + "\n{": "line 3 is not", lines[0] + strings.Repeat("\n", 1e6): "line 103 is not"} {
		if _, err := check(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A breaking is a client that breaks the database as soon as the reply has begun.
type breaking struct {
	*httptest.ResponseRecorder
	once func()
}

func (b *breaking) Write(p []byte) (int, error) {
	if b.Body.Len() == 0 {
		b.once()
	}
	return b.ResponseRecorder.Write(p)
}

func TestALargeExport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := s.seal(2100, "a")
	p := s.pack("subject=a")
	wantPass(t, s.verify(p), false, "pack of 2,100 entries")
	if page := p["report.html"]; !strings.Contains(page, "first 1000 of 2100") || strings.Count(page, "<tr>") != 1001 || len(p.lines("entries.csv")) != 2101 {
		t.Error("the report must show 1000 entries, and the table all")
	}

	for _, format := range []string{"zip", "jsonl", "csv"} {
		reply := &breaking{httptest.NewRecorder(), func() { s.SQL(`ALTER TABLE entries RENAME TO gone`) }}
		request := httptest.NewRequest(http.MethodGet, fmt.Sprintf("/v1/export?format=%s&fromIndex=%d", format, first), nil)
		request.Header.Set("Authorization", "Bearer "+s.Secret)
		func() {
			defer func() {
				if cause := recover(); cause != any(http.ErrAbortHandler) {
					t.Errorf("%s: the connection was not broken: %v", format, cause)
				}
			}()
			s.Handler.ServeHTTP(reply, request)
		}()
		s.SQL(`ALTER TABLE gone RENAME TO entries`)

		data := must(io.ReadAll(reply.Body))
		_, zipErr := s.verifyZip(data, nil)
		_, linesErr := evidence.VerifyLines(bytes.NewReader(data), s.verifier)
		rows, csvErr := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if len(data) == 0 || zipErr == nil || linesErr == nil || (csvErr == nil && rows[len(rows)-1][len(rows[0])-1] != "") {
			t.Errorf("%s: %d bytes of an export that broke off look whole", format, len(data))
		}
	}
}

func TestErasuresThatTakeTurns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// More erasures than a reader remembers, each of two entries that lie far apart.
	const apps = 520
	var lines strings.Builder
	for i := range 2 * apps {
		fmt.Fprintf(&lines, `{"model":"m","appId":"app%d","subject":"ann","input":"q","output":"a"}`+"\n", i%apps)
	}
	s.Post("/v1/cers/batch", lines.String()).Want(http.StatusOK)
	s.erase(`"subject":"ann"`)
	wantPass(t, s.audit(nil), true, "1,040 entries is gone")
}
