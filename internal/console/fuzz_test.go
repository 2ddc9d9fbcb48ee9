package console

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"certd/internal/canon"
)

// texts adds each way in which v, or anything inside it, may be shown.
func texts(t *testing.T, v canon.Value, into map[string]bool) {
	into[whole(t, v)] = true
	if inner := unwrap(v); !inner.Equal(v) {
		texts(t, inner, into)
	}
	for _, item := range v.Items() {
		texts(t, item, into)
	}
	for _, member := range v.Members() {
		texts(t, member, into)
	}
}

func whole(t *testing.T, v canon.Value) string {
	if v.Kind() == canon.String {
		return v.Text()
	}
	var text bytes.Buffer
	if err := json.Indent(&text, v.Bytes(), "", "  "); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// FuzzContent requires that the console shows only what a record holds, and owns up to each cut.
func FuzzContent(f *testing.F) {
	for _, seed := range []string{
		`{"system":[{"type":"text","text":"s"}],"messages":[{"role":"user","content":[{"type":"tool_result","content":"[1]","is_error":true},{"type":"image"}]}]}`,
		`{"choices":[{"message":{"role":"assistant","content":null,"refusal":"no","tool_calls":[{"function":{"name":"f","arguments":"{\"a\":[]}"}}]}}]}`,
		`"[{\"role\":\"assistant\",\"parts\":[{\"type\":\"reasoning\",\"content\":\"r\"},{\"type\":\"tool_call\",\"name\":\"f\",\"input\":{}}]}]"`,
		`{"role":"user","function_call":{"name":"\ud83d"},"content":"` + strings.Repeat("é😀", 40) + `"}`,
	} {
		f.Add([]byte(seed), uint8(201))
	}
	f.Fuzz(func(t *testing.T, data []byte, left uint8) {
		doc, err := canon.Read(data, 20)
		if err != nil || doc.Flaw != nil {
			return
		}
		a, want := &allowance{left: int(left)}, whole(t, doc.Value)
		e := a.excerpt(doc.Value)
		if !strings.HasPrefix(want, e.Text) || len(e.Text) > max(int(left), leastExcerpt) || (utf8.ValidString(want) && !utf8.ValidString(e.Text)) ||
			a.cut != (e.Text != want) || a.cut != (e.Whole > 0) {
			t.Fatalf("%q is shown as %+v", want, e)
		}

		held := map[string]bool{}
		texts(t, doc.Value, held)
		for _, m := range newAllowance().conversation(doc.Value).Items {
			if m.Role != "system" && !held[m.Role] {
				t.Fatalf("nobody has the role %q", m.Role)
			}
			for _, p := range m.Parts.Items {
				if (p.Name != "" && !held[p.Name]) || (p.Body != nil && p.Body.Whole == 0 && !held[p.Body.Text]) {
					t.Fatalf("the content does not hold %+v, %+v", p, p.Body)
				}
			}
		}
	})
}
