package canon_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"certd/internal/canon"
)

type vector struct {
	Name      string          `json:"name"`
	Input     string          `json:"input"`
	Canonical string          `json:"canonical"`
	Refuse    canon.ErrorKind `json:"refuse"`
}

func vectors(t testing.TB) []vector {
	t.Helper()
	var all []vector
	data, err := os.ReadFile("testdata/canonical.json")
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil || len(all) == 0 {
		t.Fatalf("read %d vectors: %v", len(all), err)
	}
	return all
}

func parse(t testing.TB, text string) canon.Value {
	t.Helper()
	v, err := canon.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return v
}

func errorOf(err error) canon.Error {
	if e, ok := errors.AsType[*canon.Error](err); ok {
		return *e
	}
	return canon.Error{}
}

func TestCanonicalForm(t *testing.T) {
	t.Parallel()
	for _, c := range append(vectors(t), []vector{
		{"HTML and line separators", `"a<b&c\u2028"`, "\"a<b&c\u2028\"", ""},
		{"names differ by case", `{"output":1,"OUTPUT":2}`, `{"OUTPUT":2,"output":1}`, ""},
		{"a time as typed", `"2027-01-01T10:00:00.123456789+02:00"`, `"2027-01-01T10:00:00.123456789+02:00"`, ""},
		{"NUL", `"a\u0000b"`, `"a\u0000b"`, ""},
		{"half a pair before a whole one", `"\uD83E\uD83D\uDE00"`, `"\ud83e😀"`, ""},
		{"short decimals", `[0.000001,0.0000010,0.0000001,-0.50,10.0,1234567890123456]`, `[0.000001,0.000001,1e-7,-0.5,10,1234567890123456]`, ""},
		{"a fraction may round", `9007199254740993.0`, `9007199254740992`, ""},
		{"disorder inside order", `{"a":[{"z":1,"y":{"d":1,"c":2}},{"b":1,"a":2}],"b":0}`, `{"a":[{"y":{"c":2,"d":1},"z":1},{"a":2,"b":1}],"b":0}`, ""},
		{"two values for one name", `{"output":"allow","output":"deny"}`, "", canon.Duplicate},
		{"a name as a pair and as a character", `{"😀":1,"a":2,"\ud83d\ude00":3}`, "", canon.Duplicate},
		{"an integer beyond any double", "1" + strings.Repeat("0", 400), "", canon.Inexact},
	}...) {
		v, err := canon.Parse([]byte(c.Input))
		if string(v.Bytes()) != c.Canonical || errorOf(err).Kind != c.Refuse {
			t.Errorf("%s: got %s (%v), want %s%s", c.Name, v.Bytes(), err, c.Canonical, c.Refuse)
		}
	}
}

func TestUnreadableNamesPlaceAndCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ input, place, hint string }{
		{"", "1, column 1", "empty"},
		{" \n", "2, column 1", "empty"},
		{`{"score":NaN}`, "1, column 10", "allow_nan=False"},
		{`[-Infinity]`, "1, column 3", "allow_nan=False"},
		{"{\r\n \"é😀\": x}", "2, column 8", "expected a value"},
		{`{"a":tr`, "1, column 8", "cut short"},
		{`{"a":"b\u00`, "1, column 12", "cut short"},
		{`["a\`, "1, column 5", "cut short"},
		{"<!DOCTYPE html>", "1, column 1", "HTML"},
		{"[1, // one\n]", "1, column 5", "comments"},
		{`{"a":1,}`, "1, column 8", "comma"},
		{`{'a':1}`, "1, column 2", "double quotes"},
		{`[007]`, "1, column 2", "zero"},
		{"\"a\nb\"", "1, column 3", "control character"},
		{`"C:\Users"`, "1, column 4", "invalid escape"},
		{"\"a\xffb\"", "1, column 3", "UTF-8"},
		{"\"\xed\xa0\xbd\"", "1, column 2", "UTF-8"},
		{`{} {}`, "1, column 4", "more text"},
		{strings.Repeat("[", 10_000), "1, column 201", "too deeply"},
	} {
		_, err := canon.Read([]byte(c.input), 200)
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "line "+c.place+":") || !strings.Contains(text, c.hint) {
			t.Errorf("%.40q: got %q, want line %s and %q", c.input, text, c.place, c.hint)
		}
	}
}

func TestFlawsHavePointers(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("n", 10_000)
	for _, c := range []struct {
		input   string
		kind    canon.ErrorKind
		pointer string
	}{
		{`{"x":[0,{"a/b":1,"a\/b":2}]}`, canon.Duplicate, "/x/1/a~1b"},
		{`{"~":[1e400]}`, canon.Range, "/~0/0"},
		{`{"id":9007199254740993}`, canon.Inexact, "/id"},
		{`{"` + long + `":[` + strings.Repeat("9007199254740993,", 100) + `0]}`, canon.Range, "/" + long + "/11"},
	} {
		if _, err := canon.Parse([]byte(c.input)); errorOf(err).Kind != c.kind || errorOf(err).Pointer != c.pointer {
			t.Errorf("%.40s: got %.80v, want %s at %.40s", c.input, err, c.kind, c.pointer)
		}
	}
}

func TestOversizedIntegersKeepTheirDigits(t *testing.T) {
	t.Parallel()
	doc, err := canon.Read([]byte(`{"z":[-18446744073709551615],"id":9007199254740993}`), 2)
	if err != nil || string(doc.Bytes()) != `{"id":"9007199254740993","z":["-18446744073709551615"]}` ||
		!slices.Equal(doc.Quoted, []string{"/id", "/z/0"}) || doc.Flaw != nil || doc.Depth != 2 {
		t.Errorf("got %s, quoted %q, depth %d: %v", doc.Bytes(), doc.Quoted, doc.Depth, err)
	}
}

func TestDecode(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"1":                "1",
		"\xEF\xBB\xBF1":    "1",
		"\xEF\xBB\xBF\xFF": "\xFF", // left for Read to refuse, with its place
		"\xFF\xFE\xE9\x00\x3D\xD8\x00\xDE\xFD\xFF": "é😀\uFFFD",
		"\xFE\xFF\x00\xE9\xD8\x3D\xDE\x00":         "é😀",
	} {
		if text, err := canon.Decode([]byte(file)); string(text) != want || err != nil {
			t.Errorf("%q: got %q (%v), want %q", file, text, err, want)
		}
	}
}

func TestNavigation(t *testing.T) {
	t.Parallel()
	v := parse(t, `{"z":{"y":true,"x":null},"list":[{"b":"2","a":{"n":-7}},"s\n",[]],"q\"":1.5,"e":{},"t":"sha"}`)
	var names []string
	for name, member := range v.Members() {
		names = append(names, name.String()+" is "+string(member.Kind()))
	}
	var items []canon.Value
	for _, item := range v.Get("list").Items() {
		items = append(items, item)
	}
	parse(t, `{"another":{"parse":"reuses the scratch space"}}`)
	n, whole := items[0].Get("a").Get("n").Int()
	_, fraction := parse(t, "1.5").Int()
	for i, c := range []struct{ got, want any }{
		{strings.Join(names, ", "), `e is an object, list is an array, q" is a number, t is a string, z is an object`},
		{v.Len(), 5}, {len(items), 3}, {n, int64(-7)}, {whole, true}, {fraction, false},
		{string(v.Get("z").Bytes()), `{"x":null,"y":true}`},
		{v.Get("z").Get("y").True(), true}, {v.Get("z").Get("x").Exists(), true}, {v.Get("z").Get("x").Kind(), canon.Null},
		{v.Get("Z").Get("y").Kind(), canon.Absent}, {v.Get("t").Get("y").Exists(), false},
		{fmt.Sprintf("%q", v.Get("list").Texts()), `["" "s\n" ""]`}, {len(items[2].Texts()), 0},
		{v.Get("t").Is("sha"), true}, {v.Get("t").Is("sh"), false}, {v.Get("e").Is(""), false}, {canon.Text("").Is(""), true},
		{v.Get("t").HasPrefix("sh"), true}, {v.Get("e").HasPrefix(""), false}, {v.Get("e").HasText(), false},
		{canon.SumObject(v.Pick("e", "none", "t")...), canon.Sum([]byte(`{"e":{},"t":"sha"}`))},
		{parse(t, `"a\n\ud83d"`).SumText(), canon.Sum([]byte("a\n\uFFFD"))},
		{canon.HasLoneSurrogate([]byte(`"\\\ud83d"`)), true}, {canon.HasLoneSurrogate([]byte(`"\\ud83d\u0000"`)), false},
		{string(canon.Text("a\xffb").Bytes()), "\"a\uFFFDb\""},
	} {
		if c.got != c.want {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestDigestHasOneSpelling(t *testing.T) {
	t.Parallel()
	const text = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	if d, ok := canon.ParseDigest(text); !ok || d != canon.Sum(nil) || d.String() != text || !d.Matches(canon.Text(text)) {
		t.Errorf("got %s, %v", d, ok)
	}
	for _, other := range []string{"", text[7:], text[:70], text + "00", text[:70] + "g", text[:7] + strings.ToUpper(text[7:])} {
		if _, ok := canon.ParseDigest(other); ok || canon.Sum(nil).Matches(canon.Text(other)) {
			t.Errorf("%q was taken", other)
		}
	}
}
