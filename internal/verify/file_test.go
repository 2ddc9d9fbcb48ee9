package verify_test

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/verify"
)

// eachEdit yields v with one leaf changed, or one member or item added, and the pointer of the edit.
func eachEdit(v canon.Value, at string, yield func(pointer, edited string)) {
	text := string(v.Bytes())
	// An item's or member's text starts one byte after the end of the one before it.
	offset := 1
	descend := func(pointer string, child canon.Value) {
		start, end := offset, offset+len(child.Bytes())
		eachEdit(child, pointer, func(pointer, edited string) { yield(pointer, text[:start]+edited+text[end:]) })
		offset = end + 1
	}
	add := func(pointer, addition string) {
		if len(text) > 2 {
			addition += ","
		}
		yield(pointer, text[:1]+addition+text[1:])
	}
	switch v.Kind() {
	case canon.Object:
		add(at+"/approvedBy", `"approvedBy":"the board"`)
		for name, member := range v.Members() {
			offset += len(name) + len(`"":`)
			descend(canon.Pointer(at, name.String()), member)
		}
	case canon.Array:
		add(at+"/0", `{"approvedBy":"the board"}`)
		for i, item := range v.Items() {
			descend(canon.ItemPointer(at, i), item)
		}
	default:
		for _, other := range []string{canon.DigestPrefix + v.Text(), v.Text() + "A", strings.ToUpper(v.Text()), canon.Sum(nil).String(), ""} {
			if quote(other) != text {
				yield(at, quote(other))
			}
		}
		for _, other := range []string{"null", "false", "2", "{}", "[]"} {
			if other != text {
				yield(at, other)
			}
		}
	}
}

// packages returns a signed record and a signed project, with everything that can travel beside them.
func packages(n node) (ofRecord, ofProject string) {
	r := record("a", func(d *cer.Draft) { d.ProtocolVersion = cer.Protocol131 })
	proof, _ := n.prove(n.receipt(r))
	ofRecord = n.pack(r, proof, n.envelope(r, false), `"certificateHash":`+quote(r.Hash.String()),
		`"contextInfo":`+string(cer.ContextInfo(r.Signals).Bytes()), `"openings":{"input":{"salt":"`+r.Openings.Input+`","value":"é😀"}}`)

	erased := record("a")
	erased.JSON = nil
	steps := []cer.Record{erased, record("b", func(d *cer.Draft) { d.WorkflowID, d.PrevStepHash = "wf", erased.Hash.String() }),
		record("c", withMeta(`{"attestation":`+object(n.receipt(record("c")).String())+`}`))}
	_, hash := bundle(steps...)
	proof, _ = n.prove(n.sign(hash, "", ""))
	return ofRecord, n.packProject(steps, proof, `"projectHash":`+quote(hash.String()), `"erasures":[`+n.erasure("erasure", erased)+`]`)
}

func TestEveryEditFailsOrIsListed(t *testing.T) {
	t.Parallel()
	n := newNode("node")
	v := n.verifier()
	ofRecord, ofProject := packages(n)
	for file, want := range map[string]string{
		ofRecord:  "logged /cer/meta /verificationEnvelope/envelopeType",
		ofProject: "logged /projectBundle/finalOutputSummary /projectBundle/embeddedBundles/s1/meta",
	} {
		if got := outcome(judge(t, v, file)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		edits := 0
		eachEdit(parse(file), "", func(pointer, edited string) {
			edits++
			got := judge(t, v, edited)
			if got.OK && !slices.ContainsFunc(got.Unprotected, func(p string) bool { return strings.HasPrefix(pointer+"/", p+"/") }) {
				t.Errorf("an edit at %s passes as %q", pointer, outcome(got))
			}
		})
		if edits < 500 {
			t.Errorf("only %d edits were tried", edits)
		}
	}
}

func TestSpellingDoesNotMatter(t *testing.T) {
	t.Parallel()
	n := newNode("node")
	wide := func(order binary.ByteOrder, text string) string {
		return string(must(binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+text)))))
	}
	ofRecord, ofProject := packages(n)
	for _, file := range []string{ofRecord, ofProject, strings.Replace(ofProject, `"allow":true`, `"allow":false`, 1)} {
		want := judge(t, n.verifier(), file)
		indented := string(must(jsontext.AppendFormat(nil, file, jsontext.WithIndent("\t"))))
		for name, respelled := range map[string]string{
			"reordered": string(parse(file).Bytes()),
			"indented":  indented,
			"escaped":   strings.NewReplacer("é😀", `\u00E9\ud83d\ude00`, "/", `\/`, `"cer"`, `"\u0063er"`, "0.5]", "5.0e-1]").Replace(file),
			"CRLF":      strings.ReplaceAll(indented, "\n", "\r\n"),
			"marked":    "\uFEFF" + file,
			"UTF-16LE":  wide(binary.LittleEndian, indented+"\r\n"),
			"UTF-16BE":  wide(binary.BigEndian, file),
		} {
			if got := judge(t, n.verifier(), string(must(canon.Decode([]byte(respelled))))); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %s", name, got.Summary)
			}
		}
	}
}

func TestUnreadableFilesGetNoVerdict(t *testing.T) {
	t.Parallel()
	n := newNode("node")
	v := with(n.verifier(), func(v *verify.Verifier) { v.MaxSteps = 1 })
	whole := n.pack(record("a"))
	files := map[string]string{"": "empty", "<!doctype html><title>502</title>": "HTML", strings.Repeat("[", 10_000): "nested",
		n.packProject([]cer.Record{record("a"), record("b")}): "at most 1 steps"}
	for end := 1; end < len(whole); end++ {
		files[whole[:end]] = "cut short"
	}
	for file, cause := range files {
		if got, err := v.File([]byte(file)); got != nil || !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%.40q (%d bytes): got %v, want %q", file, len(file), err, cause)
		}
	}
}

func TestNestingCountsFromEachRecord(t *testing.T) {
	t.Parallel()
	n := newNode("node")
	for depth, readable := range map[int]bool{verify.DefaultMaxDepth: true, verify.DefaultMaxDepth + 1: false} {
		r := record("a", func(d *cer.Draft) { d.Input.Data = data(strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2)) })
		bare, _ := bundle(r)
		for i, file := range []string{string(r.JSON), n.pack(r), bare, n.packProject([]cer.Record{r})} {
			if got, err := n.verifier().File([]byte(file)); (err == nil && got.OK) != readable {
				t.Errorf("depth %d, wrapping %d: %v", depth, i, err)
			}
		}
	}
}

// members returns count members with short names.
func members(count int) string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf(`"x%d":0`, i)
	}
	return strings.Join(all, ",")
}

func TestOddNames(t *testing.T) {
	t.Parallel()
	n, r := newNode("node"), record("a")
	v := n.verifier()
	inRecord := func(more string) string {
		return object(`"cer":{`+more+","+string(r.JSON[1:]), n.receipt(r).String())
	}
	run(t, []row{
		{"a name that looks like a path", v, n.pack(r, `"cer/snapshot":1`, `"":1`), "signed / /cer/meta /cer~1snapshot"},
		{"another case", v, inRecord(`"SNAPSHOT":{}`), "signed /cer/SNAPSHOT /cer/meta"},
		{"a second artifact", v, n.pack(r, `"bundle":`+string(record("b").JSON)), "signed /bundle /cer/meta"},
		{"half a surrogate pair", v, n.pack(r, `"\ud83d":1`), "signed /cer/meta /\uFFFD"},
		{"the same twice", v, `{"\ud83d":1,"\ud83d":1}`, "CANONICALIZATION_ERROR"},
		{"the same in a step", v, `{"stepRegistry":[{"stepId":"\ud83d","stepLabel":"\ud83d"}],"embeddedBundles":{"\ud83d":{}}}`, "PROJECT_HASH_MISMATCH"},
		{"too many to list", v, inRecord(members(32)), "signed /cer"},
	})
	if got := judge(t, v, inRecord(members(31))); len(got.Unprotected) != 32 {
		t.Errorf("listed %q", got.Unprotected)
	}
}

func TestVerdictStaysInProportion(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, id, record string
		steps, most      int // most is the verdict's bytes for each step
	}{
		{"many faults", "", `{"snapshot":{}}`, 10_000, 2000},
		{"long ids", strings.Repeat("/", 1000), object(`"snapshot":0`, members(32)), 1000, 12_000},
	} {
		registry, embedded := make([]string, c.steps), make([]string, c.steps)
		for i := range registry {
			registry[i], embedded[i] = fmt.Sprintf(`{"stepId":"%s%d"}`, c.id, i), fmt.Sprintf(`"%s%d":%s`, c.id, i, c.record)
		}
		got := judge(t, verify.Verifier{}, `{"stepRegistry":[`+strings.Join(registry, ",")+`],"embeddedBundles":`+object(embedded...)+`}`)
		if size := len(must(json.Marshal(got))) / c.steps; size > c.most || got.Envelope.FailedSteps != c.steps {
			t.Errorf("%s: %d bytes for each of %d failed steps", c.name, size, got.Envelope.FailedSteps)
		}
	}
}

func FuzzFile(f *testing.F) {
	all, v := vectors(f)
	for _, vector := range all {
		f.Add(vector.Document)
	}
	n := newNode("node")
	must(0, v.Keys.Add(n.Document()))
	ofRecord, ofProject := packages(n)
	f.Add(ofRecord)
	f.Add(ofProject)
	f.Fuzz(func(t *testing.T, file string) {
		doc, err := v.Read([]byte(file))
		if err != nil {
			return
		}
		if got := judge(t, v, file); doc.Strict() == nil && !reflect.DeepEqual(got, judge(t, v, string(doc.Bytes()))) {
			t.Errorf("the canonical form gets another verdict than %s", got.Summary)
		}
	})
}
