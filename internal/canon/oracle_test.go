package canon_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
)

// agree holds Read against jsontext, and reports whether both gave a canonical form.
func agree(t *testing.T, src []byte) bool {
	t.Helper()
	doc, err := canon.Read(src, 1000)
	if errorOf(err).Kind == canon.TooDeep {
		return false
	}
	// jsontext has one switch for both lone surrogate escapes and broken UTF-8.
	isJSON := utf8.Valid(src) && jsontext.Value(src).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if (err == nil) != isJSON {
		t.Fatalf("%q: Read says %v, but jsontext says valid = %v", src, err, isJSON)
	}
	if err != nil {
		return false
	}
	want := jsontext.Value(bytes.Clone(src))
	theirs := want.Canonicalize()
	if doc.Flaw != nil {
		if doc.Flaw.Kind == canon.Duplicate && theirs == nil {
			t.Fatalf("%q: only Read finds a repeated name", src)
		}
		return false
	}
	if errors.Is(theirs, jsontext.ErrDuplicateName) {
		t.Fatalf("%q: Read misses a repeated name", src)
	}
	if again, err := canon.Parse(doc.Bytes()); err != nil || !again.Equal(doc.Value) {
		t.Fatalf("%q: %s became %s on a second pass: %v", src, doc.Bytes(), again.Bytes(), err)
	}
	var w canon.Writer
	if rebuild(&w, doc.Value); !bytes.Equal(w.Bytes(), doc.Bytes()) {
		t.Fatalf("%q: walking %s gave %s", src, doc.Bytes(), w.Bytes())
	}
	if (theirs != nil) != canon.HasLoneSurrogate(doc.Bytes()) {
		t.Fatalf("%q: jsontext says %v of %s", src, theirs, doc.Bytes())
	}
	if theirs != nil || len(doc.Quoted) > 0 {
		return false
	}
	if !bytes.Equal(doc.Bytes(), want) {
		t.Fatalf("%q:\n got %s\nwant %s", src, doc.Bytes(), want)
	}
	return true
}

// rebuild copies v by way of its index and its decoded strings.
func rebuild(w *canon.Writer, v canon.Value) {
	switch v.Kind() {
	case canon.Object:
		w.BeginObject("")
		for name, member := range v.Members() {
			w.Name(canon.NameOf(name.String()))
			rebuild(w, member)
		}
		w.EndObject()
	case canon.Array:
		w.BeginArray("")
		for _, item := range v.Items() {
			rebuild(w, item)
		}
		w.EndArray()
	case canon.String:
		w.String("", v.Text())
	default:
		w.Raw("", v.Bytes())
	}
}

type generator struct{ *rand.Rand }

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) text() string {
	s := `"`
	for range g.IntN(5) {
		s += g.pick("a", "b", "A", "9", " ", "!", "]", "long enough", "é", "è", "\uD7FF", "\uE000", "Ａ", "😀", "😁", "\x7f",
			`\n`, `\"`, `\\`, `\/`, `\u0061`, `\u0000`, `\u001F`, `\u005c`, `\uFFFF`, `\ud83d\uDE00`, g.pick("c", "d", `\ud83d`, `\ude00`))
	}
	return s + `"`
}

func (g generator) number() string {
	switch g.IntN(4) {
	case 0:
		return strconv.FormatFloat(math.Float64frombits(g.Uint64N(0x7FF<<52)), 'E', g.IntN(20)-1, 64)
	case 1:
		return strconv.FormatInt(int64(g.Uint64())>>g.IntN(64), 10)
	}
	return g.pick("", "-") + strconv.FormatFloat(g.Float64()*math.Pow10(g.IntN(34)-10), 'f', g.IntN(18), 64) + g.pick("", "", "", "e0", "e-3")
}

func (g generator) value(depth int) string {
	kind := g.IntN(3 + min(depth, 1)*4)
	if kind < 3 {
		return []string{g.text(), g.number(), g.pick("true", "false", "null")}[kind]
	}
	parts := make([]string, g.IntN(5))
	for i := range parts {
		if kind > 3 {
			parts[i] = g.text() + g.pick(":", " :\t")
		}
		parts[i] += g.value(depth - 1)
	}
	inside := strings.Join(parts, g.pick(",", " ,\r\n"))
	if kind > 3 {
		return "{" + inside + "}"
	}
	return "[" + inside + "]"
}

func TestAgreesWithJSONText(t *testing.T) {
	t.Parallel()
	g, compared := generator{rand.New(rand.NewPCG(1, 2))}, 0
	const rounds = 20_000
	for range rounds {
		src := []byte(g.value(3))
		if agree(t, src) {
			compared++
		}
		agree(t, src[:g.IntN(len(src))])
		const damage = "{}[],:\"\\0-.eEu \x00\n\xff"
		src[g.IntN(len(src))] = damage[g.IntN(len(damage))]
		agree(t, src)
	}
	if compared < rounds/2 {
		t.Errorf("only %d of %d values were compared", compared, rounds)
	}
}

func TestTextRoundTrip(t *testing.T) {
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(3, 4))}
	pairs := [][2]string{{`"\ud83d"`, `"\ude00"`}, {`"\ude00"`, `"\ud83d"`}}
	for range 5000 {
		pairs = append(pairs, [2]string{g.text(), g.text()})
	}
	for _, p := range pairs {
		got, want := canon.Text(parse(t, p[0]).Text()+parse(t, p[1]).Text()), parse(t, p[0][:len(p[0])-1]+p[1][1:])
		if !got.Equal(want) {
			t.Fatalf("%s + %s: got %s, want %s", p[0], p[1], got.Bytes(), want.Bytes())
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add([]byte(v.Input))
	}
	f.Fuzz(func(t *testing.T, src []byte) { agree(t, src) })
}

// shapes are inputs of about 1 MB on which a careless canonicalizer is quadratic.
func shapes() [][2]string {
	text := func(n int) string { return `"` + strings.Repeat("x", n) + `"` }
	members := func(n int, prefix string) []string {
		all := make([]string, n)
		for i, name := range rand.New(rand.NewPCG(5, 6)).Perm(n) {
			all[i] = fmt.Sprintf(`"%s%07d":"value"`, prefix, name)
		}
		return all
	}
	// The long name sorts in the middle and stands where a sort looks for its pivot.
	pivoted := members(25_000, `\n`)
	pivoted[len(pivoted)/2] = `"\n0012500` + strings.Repeat("x", 500_000) + `":0`
	return [][2]string{
		{"flat", `{"a":` + text(1e6) + `}`},
		{"199 levels out of order", strings.Repeat(`{"b":`, 199) + text(1e6) + strings.Repeat(`,"a":0}`, 199)},
		{"50000 members", "{" + strings.Join(members(50_000, "id"), ",") + "}"},
		{"one long escaped name", "{" + strings.Join(pivoted, ",") + "}"},
	}
}

func TestLargeShapes(t *testing.T) {
	t.Parallel()
	for _, shape := range shapes() {
		if !agree(t, []byte(shape[1])) {
			t.Errorf("%s was refused", shape[0])
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, shape := range shapes() {
		b.Run(shape[0], func(b *testing.B) {
			src := []byte(shape[1])
			b.SetBytes(int64(len(src)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := canon.Read(src, 200); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
