package intake

import (
	"maps"
	"slices"
	"time"

	"certd/internal/auth"
)

// A Key is a request to make an API key.
type Key struct {
	Name         string
	Capabilities auth.Capabilities
	ExpiresAt    time.Time
}

// maxCapabilities bounds what each request's permission check goes through.
const maxCapabilities = 100

// Key reads the body that makes an API key.
func (l Limits) Key(data []byte) (Key, error) {
	o, err := l.Object(data)
	if err != nil {
		return Key{}, err
	}
	o.Require("name")
	k := Key{Name: o.Name("name"), ExpiresAt: o.Time("expiresAt")}
	role := o.OneOf("role", slices.Sorted(maps.Keys(auth.Roles))...)
	o.Each("capabilities", func(s string) string {
		c, err := auth.ParseCapability(s)
		if err != nil {
			return err.Error()
		}
		k.Capabilities = append(k.Capabilities, c)
		return o.CheckName(c.Scope)
	})
	switch {
	case o.Has("role") == (len(k.Capabilities) > 0):
		o.Fault("role", "give either a role or a list of capabilities")
	case len(k.Capabilities) > maxCapabilities:
		o.Fault("capabilities", "must have at most %d items", maxCapabilities)
	case role != "":
		k.Capabilities = auth.Roles[role]
	}
	return k, o.Close()
}
