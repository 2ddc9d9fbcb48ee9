package console_test

import (
	"bytes"
	"html"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"certd/internal/nodetest"
	"certd/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// A visitor is a browser without scripts that does not follow redirects.
type visitor struct {
	nodetest.Client
	cookie string
}

func stranger(c nodetest.Client) visitor {
	browser := *c.HTTP
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.Secret, c.HTTP = "", &browser
	return visitor{Client: c}
}

func signIn(c nodetest.Client) visitor {
	c.T.Helper()
	v := stranger(c)
	v.cookie, _, _ = strings.Cut(v.submit("/console/sign-in", "key", c.Secret).Want(http.StatusSeeOther).Header.Get("Set-Cookie"), ";")
	return v
}

func (v visitor) get(path string) *nodetest.Reply {
	v.T.Helper()
	return v.Get(path, "Cookie: "+v.cookie)
}

// submit posts a form of names and values in turn.
func (v visitor) submit(path string, fields ...string) *nodetest.Reply {
	v.T.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return v.Post(path, form.Encode(), "Cookie: "+v.cookie, "Sec-Fetch-Site: same-origin")
}

func (v visitor) upload(field, content string) *nodetest.Reply {
	v.T.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if err := form.WriteField(field, content); err != nil || form.Close() != nil {
		v.T.Fatal(err)
	}
	return v.Post("/console/verify", body.String(), "Content-Type: "+form.FormDataContentType())
}

// A page is the words of a reply, without its markup.
type page struct {
	t     testing.TB
	words string
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (v visitor) read(r *nodetest.Reply) page {
	v.T.Helper()
	if !utf8.Valid(r.Body) || !strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		v.T.Fatalf("the reply is not a page in UTF-8: %.300q", r.Body)
	}
	return page{v.T, strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(r.String(), " "))), " ")}
}

func (v visitor) open(path string) page {
	v.T.Helper()
	return v.read(v.get(path).Want(http.StatusOK))
}

func (p page) has(texts ...string) page {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.words, text) {
			p.t.Errorf("the page lacks %q: %.3000s", text, p.words)
		}
	}
	return p
}

func (p page) lacks(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.words, text) {
			p.t.Errorf("the page has %q: %.3000s", text, p.words)
		}
	}
}

// seal returns the address of a new record's page.
func seal(c nodetest.Client, body string) string {
	c.T.Helper()
	return "/console/records/" + c.Post("/v1/cers", body).Want(http.StatusCreated).Text("certificateHash")
}

// finish makes a project of the steps, and returns the address of its page.
func finish(c nodetest.Client, id, steps string) string {
	c.T.Helper()
	c.Post("/v1/workflows", `{"id":"`+id+`","projectTitle":"Title of `+id+`","appId":"shop"}`).Want(http.StatusCreated)
	c.Post("/v1/workflows/"+id+"/steps", steps, "Prefer: return=minimal").Want(http.StatusCreated)
	return "/console/projects/" + c.Post("/v1/workflows/"+id+"/finalize", "", "Prefer: return=minimal").Want(http.StatusCreated).Text("projectHash")
}

// propose returns the address of a new action's page, and the hash of its proposal.
func propose(c nodetest.Client, id, members string) (path, hash string) {
	c.T.Helper()
	r := c.Post("/v1/actions", `{"idempotencyKey":"`+id+`","targetSystem":"erp","actionType":"order","appId":"shop",`+members+`}`).Want(http.StatusCreated)
	return "/console/actions/" + r.Text("id"), r.Text("proposalHash")
}
