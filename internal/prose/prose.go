// Package prose puts counts and users' text into sentences for people.
package prose

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Number groups the digits of a whole number, or of its text.
func Number(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes a number with its noun, as in "1 entry" and "1,200 entries".
func Count[N int | int64](n N, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); n != 1 && ok {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Cut returns at most limit bytes of s, in whole characters.
func Cut(limit int, s string) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Clip is Cut with a mark where something was left out.
func Clip(limit int, s string) string {
	if len(s) > limit {
		return Cut(limit, s) + "…"
	}
	return s
}

// Whole replaces the halves of surrogate pairs that sealed text may hold, which no encoder would write.
func Whole(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
