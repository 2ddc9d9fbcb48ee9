// Package auth says what an API key is and what it may do.
package auth

import (
	"fmt"
	"slices"
	"strings"
)

// A Verb is a kind of thing that a key may do.
type Verb string

// The verbs. Seal and Read are scoped by appId, Propose and Approve by
// <targetSystem>/<actionType>, and the others only by "*".
const (
	Seal     Verb = "seal"
	Read     Verb = "read"
	Propose  Verb = "action.propose"
	Approve  Verb = "action.approve"
	Audit    Verb = "audit"
	Delegate Verb = "delegate"
	Erase    Verb = "erase"
	Admin    Verb = "admin"
)

var (
	scopedVerbs = []Verb{Seal, Read, Propose, Approve}
	allVerbs    = append([]Verb{Audit, Delegate, Erase, Admin}, scopedVerbs...)
)

// Everything is the scope that matches all, and the only one that matches a record without an appId.
const Everything = "*"

// A Capability allows a verb within a scope, which is exact or ends in "*".
type Capability struct {
	Verb  Verb
	Scope string
}

// ParseCapability reads <verb>:<scope>. A verb that has only one scope may leave it out.
func ParseCapability(s string) (Capability, error) {
	verb, scope, _ := strings.Cut(s, ":")
	c := Capability{Verb(verb), scope}
	switch scoped := slices.Contains(scopedVerbs, c.Verb); {
	case !slices.Contains(allVerbs, c.Verb):
		return c, fmt.Errorf("the verb must be one of %v", allVerbs)
	case scoped && scope == "":
		return c, fmt.Errorf("%s needs a scope, as in %s:*", verb, verb)
	case !scoped && scope != "" && scope != Everything:
		return c, fmt.Errorf("the only scope of %s is *", verb)
	case !scoped:
		c.Scope = Everything
	case strings.Contains(strings.TrimSuffix(scope, "*"), "*"):
		return c, fmt.Errorf("a scope may have * only at its end")
	}
	return c, nil
}

func (c Capability) String() string { return string(c.Verb) + ":" + c.Scope }

// MarshalText writes c for JSON encoders.
func (c Capability) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// matches reports whether a name is within the scope.
func (c Capability) matches(name string) bool {
	if prefix, ok := strings.CutSuffix(c.Scope, "*"); ok {
		return strings.HasPrefix(name, prefix)
	}
	return name == c.Scope
}

// Capabilities is all that a key may do.
type Capabilities []Capability

// Roles are the named sets of capabilities.
var Roles = map[string]Capabilities{
	"agent":    everywhere(Seal, Propose),
	"viewer":   everywhere(Read),
	"auditor":  everywhere(Read, Audit),
	"approver": everywhere(Approve),
	"admin":    everywhere(allVerbs...),
}

func everywhere(verbs ...Verb) Capabilities {
	var all Capabilities
	for _, verb := range verbs {
		all = append(all, Capability{verb, Everything})
	}
	return all
}

// Allow reports whether verb may be done to name.
func (cs Capabilities) Allow(verb Verb, name string) bool {
	return slices.ContainsFunc(cs, func(c Capability) bool { return c.Verb == verb && c.matches(name) })
}

// Cover reports whether all that other allows is allowed here too. An exact
// scope has no "*", so it matches no pattern but itself.
func (cs Capabilities) Cover(other Capability) bool { return cs.Allow(other.Verb, other.Scope) }

// Have reports whether verb is allowed in any scope.
func (cs Capabilities) Have(verb Verb) bool {
	return slices.ContainsFunc(cs, func(c Capability) bool { return c.Verb == verb })
}

// Scopes returns the scopes in which verb is allowed.
func (cs Capabilities) Scopes(verb Verb) []string {
	scopes := []string{}
	for _, c := range cs {
		if c.Verb == verb {
			scopes = append(scopes, c.Scope)
		}
	}
	return scopes
}

// Strings returns each capability as text.
func (cs Capabilities) Strings() []string {
	all := make([]string, len(cs))
	for i, c := range cs {
		all[i] = c.String()
	}
	return all
}
