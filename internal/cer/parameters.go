package cer

import (
	"slices"

	"certd/internal/canon"
)

// standardParameters are those that every record has. The nullable ones
// default to null, and the others to 0.
var standardParameters = [...]struct {
	name     string
	nullable bool
}{{"maxTokens", false}, {"seed", true}, {"temperature", false}, {"topP", true}}

type parameter struct {
	name  canon.Name
	value []byte
}

var zero, null = []byte("0"), []byte("null")

// sealParameters appends the given parameters and the missing standard ones, in canonical order.
func sealParameters(all []parameter, given Data, listDefaults bool, c *capture) []parameter {
	const at = "/snapshot/parameters"
	for _, pointer := range given.Quoted {
		if pointer == "/seed" {
			// The schema wants a number, so the digits move next door.
			all = append(all, parameter{canon.Name("seedDigits"), given.Get("seed").Bytes()})
			pointer = "/seedDigits"
		}
		c.stringified = append(c.stringified, at+pointer)
	}
	for name, v := range given.Members() {
		if !isStandard(name) || v.Kind() == canon.Number {
			all = append(all, parameter{name, v.Bytes()})
		}
	}
	for _, p := range standardParameters {
		switch {
		case given.Get(p.name).Kind() == canon.Number:
		case p.nullable:
			all = append(all, parameter{canon.Name(p.name), null})
		default:
			all = append(all, parameter{canon.Name(p.name), zero})
			if listDefaults {
				c.defaulted = append(c.defaulted, at+"/"+p.name)
			}
		}
	}
	slices.SortFunc(all, func(a, b parameter) int { return canon.CompareNames(a.name, b.name) })
	return all
}

func isStandard(name canon.Name) bool {
	for _, p := range standardParameters {
		if p.name == string(name) {
			return true
		}
	}
	return false
}
