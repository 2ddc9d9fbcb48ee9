package verify

import (
	"strings"

	"certd/internal/canon"
)

// maxListed is how many unprotected members of one object are named. Past it
// the object itself is listed, which understates and keeps the verdict small.
const maxListed = 32

// cover marks members, by their pointers from the root, as protected by a passed check.
func (c *check) cover(pointers ...string) { c.coveredOutside = append(c.coveredOutside, pointers...) }

// listUnprotected points at each outermost member that nothing covers.
func (c *check) listUnprotected() []string {
	covered := c.covered
	if c.at != "" || len(c.coveredOutside) > 0 {
		covered = c.coveredOutside
		for _, pointer := range c.covered {
			covered = append(covered, c.at+pointer)
		}
	}
	return uncovered(nil, c.root, "", covered)
}

func uncovered(list []string, object canon.Value, at string, covered []string) []string {
	first := len(list)
	for name, v := range object.Members() {
		switch whole, part := coverage(at, name, covered); {
		case whole:
		case part && v.Kind() == canon.Object:
			list = uncovered(list, v, at+"/"+string(name), covered)
		case len(list)-first >= maxListed:
			return append(list[:first], at)
		default:
			list = append(list, canon.Pointer(at, name.String()))
		}
	}
	return list
}

// coverage reports whether the member is covered whole, or has something covered inside it.
func coverage(at string, name canon.Name, covered []string) (whole, part bool) {
	for _, pointer := range covered {
		rest, ok := strings.CutPrefix(pointer, at)
		if !ok || len(rest) <= len(name) || rest[0] != '/' {
			continue
		}
		// Comparing one whole segment keeps a name such as "a/b" from passing for a path.
		if segment, _, deeper := strings.Cut(rest[1:], "/"); segment == string(name) {
			if !deeper {
				return true, false
			}
			part = true
		}
	}
	return false, part
}
