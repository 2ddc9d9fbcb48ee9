package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"certd/internal/nodetest"
	"certd/internal/notary"
)

func TestCookie(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	form := url.Values{"key": {s.Secret}}.Encode()
	for origin, secure := range map[string]bool{s.URL: false, "https://certd.example": true} {
		header := stranger(s.Client).Post("/console/sign-in", form, "Origin: "+origin, "Sec-Fetch-Site: same-origin").Header.Get("Set-Cookie")
		c, err := http.ParseSetCookie(header)
		if err != nil || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure != secure || c.Path != "/console" || strings.Contains(header, s.Secret[6:]) {
			t.Errorf("from %s, the cookie is %q (%v)", origin, header, err)
		}
	}

	v := signIn(s.Client)
	v.open("/console/").has("admin · default")
	_, token, _ := strings.Cut(v.cookie, "=")
	claim, _, _ := strings.Cut(token, "~")
	s.With(token).Get("/v1/cers").Want(http.StatusUnauthorized)
	s.With(claim).Get("/v1/cers").Want(http.StatusUnauthorized)
	v.get("/v1/cers").Want(http.StatusUnauthorized)
	for i := range token {
		changed := []byte(token)
		changed[i] = map[bool]byte{true: '2', false: '1'}[changed[i] == '1']
		visitor{v.Client, "certd_session=" + string(changed)}.get("/console/").Want(http.StatusSeeOther)
	}

	visitor{stranger(s.Replica().Client).Client, v.cookie}.open("/console/")
	leaver := signIn(s.Client)
	leaver.open("/console/")
	if c, err := http.ParseSetCookie(leaver.submit("/console/sign-out").Header.Get("Set-Cookie")); err != nil || c.MaxAge >= 0 {
		t.Errorf("signing out set the cookie %v (%v)", c, err)
	}
	leaver.get("/console/").Want(http.StatusSeeOther) // with a copy of the cookie
	visitor{stranger(s.Replica().Client).Client, leaver.cookie}.get("/console/").Want(http.StatusSeeOther)
	s.Advance(notary.SessionTime - time.Minute)
	v.open("/console/")
	s.Advance(time.Minute)
	v.get("/console/").Want(http.StatusSeeOther)
}

func TestKeysAreMadeAndRevoked(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	admin := signIn(s.Client)
	made := admin.submit("/console/keys", "name", "reader", "capabilities", "read:shop  seal:shop", "expires", "2099-01-31").Want(http.StatusCreated)
	secret := regexp.MustCompile(`certd_[A-Z0-9]{20,}`).FindString(made.String())
	reader := signIn(s.With(secret))
	admin.open("/console/keys").has("reader Active read:shop seal:shop", "31 Jan 2099").lacks(secret)
	admin.read(admin.submit("/console/keys", "name", "reader", "role", "viewer").Want(http.StatusConflict)).has("No key was made", "choose another")
	admin.submit("/console/keys", "name", "x", "role", "viewer", "capabilities", "read:shop").Want(http.StatusUnprocessableEntity)
	admin.submit("/console/keys", "name", "x", "role", "viewer", "expires", "soon").Want(http.StatusUnprocessableEntity)
	admin.submit("/console/keys", "name", strings.Repeat("x", 100_000)).Want(http.StatusRequestEntityTooLarge)

	reader.open("/console/records")
	admin.submit("/console/keys/" + s.Get("/v1/keys").Text("items/0/id") + "/revoke").Want(http.StatusSeeOther)
	reader.get("/console/records").Want(http.StatusSeeOther)
	admin.open("/console/keys").has("reader Revoked")
	admin.read(stranger(s.Client).submit("/console/sign-in", "key", secret).Want(http.StatusForbidden)).has("unknown, expired or revoked")
}

func TestSignInLeadsOnlyIntoTheConsole(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := stranger(s.Client)
	for next, want := range map[string]string{
		"/console/records?model=a+b": "/console/records?model=a+b",
		"":                           "/console/", "https://other.example/console/x": "/console/", "//other.example/console/x": "/console/",
		`/console/../\other.example`: "/console/", "/console/%2e%2e/x": "/console/", "/console/x\r\nSet-Cookie: a=b": "/console/",
	} {
		if got := v.submit("/console/sign-in", "key", s.Secret, "next", next).Header.Get("Location"); got != want {
			t.Errorf("next=%q led to %q, want %q", next, got, want)
		}
	}
	for path, want := range map[string]string{"/": "/console/", "/console/records?kind=tool": "/console/sign-in?next=%2Fconsole%2Frecords%3Fkind%3Dtool"} {
		if got := v.get(path).Header.Get("Location"); got != want {
			t.Errorf("%s led to %q, want %q", path, got, want)
		}
	}
}

func TestFormsFromOtherSitesDoNothing(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	v := signIn(s.Client)
	action, hash := propose(s.Key("agent", "agent"), "a", `"title":"Order"`)
	size := s.Get("/v1/log").Text("size")
	form := url.Values{"key": {s.Secret}, "name": {"x"}, "role": {"admin"}, "vote": {"approve"}, "proposalHash": {hash}}.Encode()
	for _, path := range []string{"/console/sign-in", "/console/sign-out", "/console/verify", "/console/keys", action + "/vote",
		"/console/keys/" + s.Get("/v1/keys").Text("items/0/id") + "/revoke"} {
		for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: https://other.example"} {
			if r := v.Post(path, form, "Cookie: "+v.cookie, header).Want(http.StatusForbidden); r.Header.Get("Set-Cookie") != "" {
				t.Errorf("%s with %s set a cookie", path, header)
			}
		}
	}
	s.Get("/v1/log").Is("size", size)
}

func TestEveryPageNeedsTheRightKey(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t)
	record := seal(s.Client, `{"model":"private-model","appId":"shop","input":"a","output":"b"}`)
	project := finish(s.Client, "private-run", `{"name":"step","output":"x"}`)
	action, hash := propose(s.Key("agent", "agent"), "a", `"title":"private-order"`)
	s.Post("/v1/holds", `{"reason":"private-dispute","appId":"shop"}`).Want(http.StatusCreated)
	revoke := "/console/keys/" + s.Get("/v1/keys").Text("items/0/id") + "/revoke"
	nobody, admin := stranger(s.Client), signIn(s.Client)
	otherApp, otherTenant := signIn(s.Key("outsider", "read:other")), signIn(s.Tenant("other"))

	for _, c := range []struct {
		method, path                 string
		otherApp, otherTenant, admin int
	}{
		{"GET", "/console/", 200, 200, 200}, {"GET", "/console/records", 200, 200, 200}, {"GET", "/console/projects", 200, 200, 200},
		{"GET", "/console/workflows", 200, 200, 200}, {"GET", "/console/actions", 200, 200, 200},
		{"GET", record, 404, 404, 200}, {"GET", record + "/download", 404, 404, 200},
		{"GET", project, 404, 404, 200}, {"GET", project + "/download", 404, 404, 200}, {"GET", "/console/workflows/private-run", 404, 404, 200},
		{"GET", action, 404, 404, 200}, {"GET", action + "/download", 404, 404, 200},
		{"GET", "/console/export?format=csv", 403, 200, 200}, {"GET", "/console/retention", 403, 200, 200}, {"GET", "/console/keys", 403, 200, 200},
		{"POST", "/console/keys", 403, 201, 201}, {"POST", action + "/vote", 403, 404, 303}, {"POST", revoke, 403, 404, 303},
	} {
		send := func(v visitor, want int) *nodetest.Reply {
			t.Helper()
			if c.method == "GET" {
				return v.get(c.path).Want(want)
			}
			return v.submit(c.path, "name", "new", "role", "viewer", "vote", "approve", "proposalHash", hash).Want(want)
		}
		if to := send(nobody, http.StatusSeeOther).Header.Get("Location"); !strings.HasPrefix(to, "/console/sign-in") {
			t.Errorf("%s without a session led to %q", c.path, to)
		}
		if seen := send(otherApp, c.otherApp).String() + send(otherTenant, c.otherTenant).String(); strings.Contains(seen, "private-") {
			t.Errorf("%s shows what the key may not read: %s", c.path, seen)
		}
		r := send(admin, c.admin)
		if c.method == "GET" && c.path != "/console/keys" && !strings.Contains(r.String(), "private-") {
			t.Errorf("%s shows the admin nothing: %s", c.path, r)
		}
		if policy := r.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") ||
			!strings.Contains(r.Header.Get("Cache-Control"), "no-store") {
			t.Errorf("%s has the headers %v", c.path, r.Header)
		}
	}
}
