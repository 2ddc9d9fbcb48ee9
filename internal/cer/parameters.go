package cer

import (
	"slices"
	"strings"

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

// digitsSuffix names the member that keeps the digits of an oversized standard parameter.
const digitsSuffix = "Digits"

// CheckParameters names a parameter that Seal could only fit to the schema by dropping it, and says why.
func CheckParameters(given Data) (name, fault string) {
	for _, p := range standardParameters {
		switch kind := given.Get(p.name).Kind(); {
		case kind == canon.Number, kind == canon.Null, kind == canon.Absent:
		case !slices.Contains(given.Quoted, "/"+p.name):
			return p.name, "must be a number, but is " + string(kind)
		case given.Get(p.name + digitsSuffix).Exists():
			return p.name + digitsSuffix, "is where the digits of an oversized " + p.name + " are kept, so it cannot be given beside one"
		}
	}
	return "", ""
}

// sealParameters appends the given parameters and the missing standard ones, in canonical order.
func sealParameters(all []parameter, given Data, listDefaults bool, c *capture) []parameter {
	const at = "/snapshot/parameters"
	for _, pointer := range given.Quoted {
		if name := strings.TrimPrefix(pointer, "/"); isStandard(canon.Name(name)) {
			// The schema wants a number, so the digits move next door.
			all = append(all, parameter{canon.Name(name + digitsSuffix), given.Get(name).Bytes()})
			pointer += digitsSuffix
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
