package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/prose"
)

// short bounds a name or a sentence, which in a file made elsewhere can be of any length.
func short(s string) string { return prose.Clip(600, s) }

// brief bounds a name in a list, which links to the whole.
func brief(s string) string { return prose.Clip(64, s) }

func shortHash(hash any) string {
	return prose.Cut(12, strings.TrimPrefix(fmt.Sprint(hash), canon.DigestPrefix))
}

// sentence turns a message into a sentence, unless it starts with a member's name.
func sentence(s string) string {
	first, _, _ := strings.Cut(s, " ")
	if s != "" && !strings.ContainsFunc(first, func(r rune) bool { return !unicode.IsLower(r) || r > unicode.MaxASCII }) && first != "certd" {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	return strings.TrimSuffix(s, ".") + "."
}

// when writes a time, or the text of one, for people. Text that is no time stays as it is.
func when(value any) string {
	t, ok := value.(time.Time)
	if text, isText := value.(string); isText {
		if t, ok = intake.ParseTime(text); !ok {
			return short(text)
		}
	}
	if !ok || t.IsZero() {
		return ""
	}
	return t.UTC().Format("2 Jan 2006, 15:04:05 UTC")
}

func span(d time.Duration) string {
	switch size := d.Abs(); {
	case size < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + " ms"
	case size < time.Minute:
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + " s"
	case size < time.Hour:
		return strconv.FormatFloat(d.Minutes(), 'f', 1, 64) + " min"
	case size < 48*time.Hour:
		return strconv.FormatFloat(d.Hours(), 'f', 1, 64) + " h"
	}
	return strconv.FormatFloat(d.Hours()/24, 'f', 1, 64) + " days"
}

// plain is a string's content, and the JSON of anything else.
func plain(v canon.Value) string {
	if v.Kind() == canon.String {
		return v.Text()
	}
	return string(v.Bytes())
}
