package auth

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"certd/internal/refusal"
)

// MinSecret is the length of the shortest secret that an operator may choose.
const MinSecret = 24

// MaxLineage is how many times a key can be handed down by delegation.
const MaxLineage = 16

// Node is the principal on what certd records with no caller behind it. No key can have this name.
const Node = "certd"

// A Tenant is one customer of a node, with its own keys and its own log.
type Tenant struct {
	ID   int32
	Name string
}

// A tenant's name is part of its log's name and of URLs.
var tenantName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// CheckTenantName reports why name cannot be a tenant's.
func CheckTenantName(name string) error {
	if !tenantName.MatchString(name) {
		return fmt.Errorf("the tenant's name %q must be 1 to 63 lower-case letters, digits, dashes or underscores", name)
	}
	return nil
}

// A Key is an API key without its secret. Its name is the principal on receipts.
type Key struct {
	Tenant       Tenant
	ID           string
	Name         string
	Capabilities Capabilities
	MadeBy       string
	// Lineage names the keys that delegated this one, root first. A key that an admin made has none.
	Lineage                         []string
	CreatedAt, ExpiresAt, RevokedAt time.Time
}

// NewSecret returns a secret with 130 random bits, and a prefix by which scanners can find a leaked one.
func NewSecret() string { return "certd_" + rand.Text() }

// NewID returns the public id of a key.
func NewID() string { return "key_" + strings.ToLower(rand.Text()[:16]) }

// Root names the key that this one counts as.
func (k *Key) Root() string {
	if len(k.Lineage) > 0 {
		return k.Lineage[0]
	}
	return k.Name
}

// Live reports whether the key works at a time.
func (k *Key) Live(now time.Time) bool {
	return k.RevokedAt.IsZero() && (k.ExpiresAt.IsZero() || now.Before(k.ExpiresAt))
}

// Need refuses unless the key may do verb to name, which is empty for an unscoped verb or no app.
func (k *Key) Need(verb Verb, name string) error {
	if k.Capabilities.Allow(verb, name) {
		return nil
	}
	return refusal.Forbidden.New("this key lacks the capability %s", Capability{verb, cmp.Or(name, Everything)})
}

// NeedAny refuses unless the key has one of the verbs, if any are given, in some scope.
func (k *Key) NeedAny(verbs ...Verb) error {
	if len(verbs) == 0 || slices.ContainsFunc(verbs, k.Capabilities.Have) {
		return nil
	}
	return k.Need(verbs[0], "")
}

// CanRead reports whether the key may read what owner sealed or started for an app.
func (k *Key) CanRead(appID, owner string) bool {
	return owner == k.Name || k.Capabilities.Allow(Read, appID)
}

// Manages reports whether the key may see and revoke other.
func (k *Key) Manages(other *Key) bool {
	return k.Capabilities.Have(Admin) || (k.Capabilities.Have(Delegate) && slices.Contains(other.Lineage, k.Name))
}

// Make returns a new key made by k. An admin makes a root. Any other maker
// needs delegate, and the new key is no stronger and lives no longer than it.
func (k *Key) Make(name string, capabilities Capabilities, expiresAt, now time.Time) (*Key, error) {
	if err := k.NeedAny(Admin, Delegate); err != nil {
		return nil, err
	}
	made := &Key{Tenant: k.Tenant, ID: NewID(), Name: name, Capabilities: capabilities, MadeBy: k.Name,
		Lineage: []string{}, CreatedAt: now, ExpiresAt: expiresAt}
	if name == Node {
		return nil, refusal.NameTaken.New("certd signs its own events under this name").At("/name")
	}
	if !made.Live(now) {
		return nil, refusal.Invalid.New("must be in the future").At("/expiresAt")
	}
	if k.Capabilities.Have(Admin) {
		return made, nil
	}

	for _, c := range capabilities {
		if !k.Capabilities.Cover(c) {
			return nil, refusal.Forbidden.New("this key lacks the capability %s, so it cannot delegate it", c)
		}
	}
	if len(k.Lineage) == MaxLineage {
		return nil, refusal.Forbidden.New("a key can be delegated at most %d times over", MaxLineage)
	}
	made.Lineage = append(slices.Clone(k.Lineage), k.Name)
	if expiresAt.IsZero() {
		made.ExpiresAt = k.ExpiresAt
	} else if !k.ExpiresAt.IsZero() && expiresAt.After(k.ExpiresAt) {
		return nil, refusal.Forbidden.New("a delegated key cannot outlive its maker, which expires at %s",
			k.ExpiresAt.UTC().Format(time.RFC3339)).At("/expiresAt")
	}
	return made, nil
}
