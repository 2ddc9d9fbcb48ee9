package auth_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"certd/internal/auth"
)

func TestParseCapability(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"seal:a:b*": "seal:a:b*", "audit": "audit:*", "admin:*": "admin:*", "action.approve:erp/pay": "action.approve:erp/pay",
		"seal": "", "seal:": "", "seal:*a": "", "read:**": "", "audit:shop": "", "Seal:*": "", "*": "", "": "",
	} {
		if c, err := auth.ParseCapability(text); (err == nil) != (want != "") || (err == nil && c.String() != want) {
			t.Errorf("%q: got %s, %v; want %q", text, c, err, want)
		}
	}
}

func TestNoChainOfDelegationsGainsAnything(t *testing.T) {
	t.Parallel()
	random, now := rand.New(rand.NewPCG(2, 5)), time.Now()
	scopes := []string{"*", "a*", "ab*", "abc*", "a", "ab", "abc", "b*", "b"}
	names := append([]string{"", "abcd", "ax", "c"}, scopes...) // an appId may itself hold a star
	verbs := []auth.Verb{auth.Seal, auth.Read, auth.Propose, auth.Approve, auth.Audit, auth.Erase, auth.Admin}
	some := func(count int, verbs []auth.Verb) auth.Capabilities {
		all := auth.Capabilities{{Verb: auth.Delegate, Scope: "*"}}
		for len(all) <= count {
			if c, err := auth.ParseCapability(fmt.Sprint(verbs[random.IntN(len(verbs))], ":", scopes[random.IntN(len(scopes))])); err == nil {
				all = append(all, c)
			}
		}
		return all[random.IntN(8)/7:]
	}
	expiry := func() time.Time {
		if random.IntN(2) == 0 {
			return time.Time{}
		}
		return now.Add(time.Duration(1+random.IntN(9)) * time.Hour)
	}

	made, deepest := 0, 0
	for range 300 {
		root := &auth.Key{Name: "root", Capabilities: some(8, verbs[:len(verbs)-1]), ExpiresAt: expiry()}
		family := []*auth.Key{root}
		for i := range 200 {
			maker := family[max(0, len(family)-1-random.IntN(3))]
			key, err := maker.Make(fmt.Sprint(i), some(1+random.IntN(2), verbs), expiry(), now)
			if err != nil {
				continue
			}
			family, made, deepest = append(family, key), made+1, max(deepest, len(key.Lineage))
			for _, elder := range []*auth.Key{maker, root} {
				for _, verb := range append(verbs, auth.Delegate) {
					if i := slices.IndexFunc(names, func(name string) bool { return key.Need(verb, name) == nil && elder.Need(verb, name) != nil }); i >= 0 {
						t.Fatalf("%v, made from %v, may %s %q", key.Capabilities, elder.Capabilities, verb, names[i])
					}
				}
				if outlives := !elder.ExpiresAt.IsZero() && key.Live(elder.ExpiresAt); outlives || key.Root() != "root" || !elder.Manages(key) || key.Manages(elder) {
					t.Fatalf("%+v escapes %+v", key, elder)
				}
			}
		}
	}
	if made < 1000 || deepest < 4 {
		t.Errorf("only %d keys were made, at most %d deep", made, deepest)
	}
}

func TestLineageIsBounded(t *testing.T) {
	t.Parallel()
	key := &auth.Key{Name: "root", Capabilities: auth.Capabilities{{Verb: auth.Delegate, Scope: "*"}}}
	for i := range auth.MaxLineage + 1 {
		var err error
		if key, err = key.Make(fmt.Sprint(i), key.Capabilities, time.Time{}, time.Now()); (err != nil) != (i == auth.MaxLineage) {
			t.Fatalf("delegation %d: %v", i+1, err)
		}
	}
}
