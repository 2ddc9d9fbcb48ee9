package console

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"certd/internal/notary"
	"certd/internal/refusal"
	"certd/internal/web"
)

const (
	cookieName = "certd_session"
	signInPath = "/console/sign-in"
)

func isStatus(err error, status int) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.Status == status
}

func sessionToken(c *web.Call) string {
	if cookie, err := c.Request.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// signedIn makes the session's key the caller, or sends the browser to sign in.
func (s *console) signedIn(h web.Handler) web.Handler {
	return func(c *web.Call) error {
		key, err := s.Session(c.Context(), sessionToken(c))
		if isStatus(err, http.StatusUnauthorized) {
			if next := c.Request.URL.RequestURI(); c.Request.Method == http.MethodGet && next != home {
				return redirect(c, signInPath+"?next="+url.QueryEscape(next))
			}
			return redirect(c, signInPath)
		} else if err != nil {
			return err
		}
		if err := s.gate.Admit(c, key); err != nil {
			return err
		}
		return h(c)
	}
}

type signInPage struct{ Next, Fault string }

func (s *console) signInForm(c *web.Call) error {
	return render(c, http.StatusOK, "sign-in", "Sign in", signInPage{Next: c.Request.URL.Query().Get("next")})
}

func (s *console) signIn(c *web.Call) error {
	form, err := readForm(c)
	if err != nil {
		return err
	}
	key, err := s.gate.Authenticate(c, strings.TrimSpace(form.Get("key")))
	if isStatus(err, http.StatusUnauthorized) {
		return render(c, http.StatusForbidden, "sign-in", "Sign in", signInPage{form.Get("next"), "That API key is unknown, expired or revoked."})
	} else if err != nil {
		return err
	}
	setCookie(c, s.OpenSession(key), int(notary.SessionTime.Seconds()))
	return redirect(c, withinConsole(form.Get("next")))
}

func (s *console) signOut(c *web.Call) error {
	setCookie(c, "", -1)
	if err := s.EndSession(c.Context(), sessionToken(c)); err != nil {
		return err
	}
	return redirect(c, signInPath)
}

func setCookie(c *web.Call, token string, seconds int) {
	// Behind a proxy that ends TLS, only the browser's Origin tells that the page is on HTTPS.
	secure := c.Request.TLS != nil || strings.HasPrefix(c.Request.Header.Get("Origin"), "https://")
	http.SetCookie(c, &http.Cookie{Name: cookieName, Value: token, Path: "/console", MaxAge: seconds,
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
}

// withinConsole keeps a link to the sign-in page from leading anywhere else afterwards.
func withinConsole(next string) string {
	u, err := url.ParseRequestURI(next)
	if err != nil || u.Host != "" || !strings.HasPrefix(next, home) || !strings.HasPrefix(path.Clean(u.Path), home) {
		return home
	}
	return u.RequestURI()
}
