package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"certd/internal/auth"
	"certd/internal/canon"
	"certd/internal/refusal"
	"certd/internal/web"
)

type keysPage struct {
	Keys []keyRow
	// Form is what was typed, kept when it was refused for Fault.
	Form  url.Values
	Fault string
	// Made is the name of the key just made, whose Secret is shown this once.
	Made, Secret string
	Roles        []role
	Pages        []link
}

type keyRow struct {
	*auth.Key
	Role  string
	State badge
	// Revocable is set for a live key, and Own for the one signed in.
	Revocable, Own bool
}

type role struct{ Name, Purpose string }

var roles = []role{{"viewer", "reads records"}, {"auditor", "reads, audits and exports"}, {"agent", "seals and proposes"},
	{"approver", "approves actions"}, {"admin", "does everything"}}

const keysPerPage = 100

func (s *console) listKeys(c *web.Call) error { return s.renderKeys(c, http.StatusOK, keysPage{}) }

func (s *console) renderKeys(c *web.Call, status int, page keysPage) error {
	q := c.Query()
	current := pageNumber(q)
	if err := q.Close(); err != nil {
		return err
	}
	keys, err := s.Keys(c.Context(), c.Key)
	if err != nil {
		return err
	}
	first := min((current-1)*keysPerPage, len(keys))
	shown := firstOf(keys[first:], keysPerPage)
	for _, key := range shown.Items {
		row := keyRow{Key: key, State: badge{good, "Active"}, Revocable: key.Live(s.Now()), Own: key.ID == c.Key.ID}
		if !key.RevokedAt.IsZero() {
			row.State = badge{neutral, "Revoked"}
		} else if !row.Revocable {
			row.State = badge{neutral, "Expired"}
		}
		for name, capabilities := range auth.Roles {
			if slices.Equal(capabilities, key.Capabilities) {
				row.Role = name
			}
		}
		page.Keys = append(page.Keys, row)
	}
	if current > 1 {
		page.Pages = append(page.Pages, link{Text: "Newer", URL: pageURL(current - 1)})
	}
	if shown.More > 0 {
		page.Pages = append(page.Pages, link{Text: "Older", URL: pageURL(current + 1)})
	}
	page.Roles = roles
	return render(c, status, "keys", "API keys", page)
}

func (s *console) createKey(c *web.Call) error {
	form, err := readForm(c)
	if err != nil {
		return err
	}
	key, secret, err := s.makeKey(c, form)
	if refused := refusalOf(err); refused != nil {
		return s.renderKeys(c, refused.Status, keysPage{Form: form, Fault: strings.TrimPrefix(refused.Detail, "/")})
	} else if err != nil {
		return err
	}
	return s.renderKeys(c, http.StatusCreated, keysPage{Made: key.Name, Secret: secret})
}

// makeKey turns the form into the API's request, so that the same rules hold for both.
func (s *console) makeKey(c *web.Call, form url.Values) (*auth.Key, string, error) {
	var w canon.Writer
	w.BeginObject("")
	w.String("name", strings.TrimSpace(form.Get("name")))
	w.Optional("role", form.Get("role"))
	w.Strings("capabilities", strings.Fields(form.Get("capabilities")))
	if date := form.Get("expires"); date != "" {
		expiry, err := time.Parse(time.DateOnly, date)
		if err != nil {
			return nil, "", refusal.Invalid.New("the expiry must be a date, as in 2030-12-31")
		}
		w.String("expiresAt", expiry.Format(time.RFC3339))
	}
	w.EndObject()
	request, err := s.Limits.Key(w.Bytes())
	if err != nil {
		return nil, "", err
	}
	return s.CreateKey(c.Context(), c.Key, request)
}

func (s *console) revokeKey(c *web.Call) error {
	id, err := c.IDParam()
	if err != nil {
		return err
	}
	if err := s.RevokeKey(c.Context(), c.Key, id); err != nil {
		return err
	}
	return redirect(c, home+"keys")
}
