package auth_test

import (
	"testing"

	"certd/internal/auth"
)

// FuzzCapability requires that a capability reads back as itself, and allows no name that one which covers it does not.
func FuzzCapability(f *testing.F) {
	f.Add("seal:a*", "seal:ab*", "abc")
	f.Add("action.approve:shop/refund", "action.approve:shop/refund*", "shop/refunds")
	f.Add("audit", "audit:*", "")
	f.Add("read:a**", "read:a*", "ab")
	f.Fuzz(func(t *testing.T, held, asked, name string) {
		var both auth.Capabilities
		for _, text := range []string{held, asked} {
			c, err := auth.ParseCapability(text)
			if err != nil {
				return
			}
			if again, err := auth.ParseCapability(c.String()); err != nil || again != c || !(auth.Capabilities{c}).Cover(c) {
				t.Fatalf("%q reads back as %q: %v", c, again, err)
			}
			both = append(both, c)
		}
		maker, made := both[:1], both[1:]
		for _, name := range []string{name, made[0].Scope + name, made[0].Scope[:len(made[0].Scope)-1] + name} {
			if verb := made[0].Verb; maker.Cover(made[0]) && made.Allow(verb, name) && !maker.Allow(verb, name) {
				t.Fatalf("%q covers %q, which alone allows %q", maker, made, name)
			}
		}
	})
}
