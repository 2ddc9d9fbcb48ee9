package intake

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// CheckName says what keeps s from being an id or a searchable name, or returns "".
func (l Limits) CheckName(s string) string {
	switch {
	case len(s) > l.NameBytes:
		return fmt.Sprintf("must be at most %d bytes long", l.NameBytes)
	case !utf8.ValidString(s):
		return "must be whole Unicode, without half of a surrogate pair"
	case strings.ContainsFunc(s, unicode.IsControl):
		return "must not hold control characters"
	}
	return ""
}

var rfc3339 = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d{1,30})?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// TimeHint describes what ParseTime takes.
const TimeHint = "must be an RFC 3339 time with its zone, such as 2027-01-02T10:00:00Z"

// ParseTime reads an RFC 3339 time.
func ParseTime(s string) (time.Time, bool) {
	if !rfc3339.MatchString(s) {
		return time.Time{}, false
	}
	if s[17:19] == "60" { // a leap second, which Go does not know
		s = s[:17] + "59" + s[19:]
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(s))
	if err == nil && t.Truncate(time.Millisecond).IsZero() { // what Go clients send for no time, and what here would mean none given
		t = t.Add(time.Millisecond)
	}
	return t, err == nil
}

// HashHint describes a written hash.
const HashHint = `must be "sha256:" and 64 lower-case hex digits`
