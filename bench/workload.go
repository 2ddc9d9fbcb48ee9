package main

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"certd/internal/canon"
	"certd/internal/cer"
	"certd/internal/intake"
)

// A mix is what text is made of.
type mix string

const (
	prose  mix = "prose"
	varied mix = "varied"
)

// A shape is one kind of record. Its size is that of the sealed record.
type shape struct {
	name       string
	size       int
	structured bool
}

var (
	text1K, text16K, text1M = shape{"1 KB text", 1 << 10, false}, shape{"16 KB text", 16 << 10, false}, shape{"1 MB text", 1 << 20, false}
	shapes                  = []shape{text1K, {"1 KB structured", 1 << 10, true}, text16K, {"16 KB structured", 16 << 10, true}, text1M, {"1 MB structured", 1 << 20, true}}
)

// A generator makes the same content for the same seed.
type generator struct {
	*rand.Rand
	mix   mix
	words []string
	rank  *rand.Zipf
}

func (l *lab) generator() *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(l.seed, 0)), mix: l.mix, words: make([]string, 5000)}
	for i := range g.words {
		word := make([]byte, 2+min(i/8, 2)+g.IntN(6))
		for j := range word {
			word[j] = "eeeeetttaaaooiiinnsshhrrdlcumwfgypbvk"[g.IntN(37)]
		}
		g.words[i] = string(word)
	}
	// Words fall off in frequency as in a real language, so the text compresses about as well.
	g.rank = rand.NewZipf(g.Rand, 1.1, 2, uint64(len(g.words)-1))
	return g
}

func (g *generator) word() string { return g.words[g.rank.Uint64()] }

// text returns about size bytes of prose with quotes, line breaks and some letters beyond ASCII.
func (g *generator) text(size int) string {
	var b strings.Builder
	for b.Len() < size {
		switch roll := g.IntN(100); {
		case roll < 2:
			b.WriteString(`"` + g.word() + `" `)
		case roll < 4:
			b.WriteString(g.word() + ".\n")
		case roll < 6:
			b.WriteString([]string{"café ", "— ", "naïve ", "€12 ", "🙂 "}[g.IntN(5)])
		case g.mix == varied && roll < 12:
			fmt.Fprintf(&b, "\n\tif %s[\"%s\"] != \"\\n\" {\n", g.word(), g.word())
		case g.mix == varied && roll < 22:
			b.WriteString(string([]rune{0x4E00 + g.Int32N(3000), 0x4E00 + g.Int32N(3000), 0x3042 + g.Int32N(80)}))
		case g.mix == varied && roll < 24:
			b.WriteString(base64.StdEncoding.EncodeToString(fmt.Append(nil, g.Uint64(), g.Uint64())))
		default:
			b.WriteString(g.word() + " ")
		}
	}
	return b.String()
}

// content returns the JSON of an input or output of about size bytes.
func (g *generator) content(size int, structured bool) string {
	quote := func(s string) []byte { return canon.Text(s).Bytes() }
	if !structured {
		return string(quote(g.text(size * 24 / 25)))
	}
	message := `{"role":%q,"content":%s}`
	call := `{"role":"assistant","tool_calls":[{"id":"call_%x","type":"function","function":{"name":%q,"arguments":{"query":%s,"limit":%d}}}]}`
	scores := `{"role":"tool","scores":[%.4f,%.6f,%v],"ok":true}`
	comma := ","
	if g.mix == varied {
		spaced := strings.NewReplacer(`":`, `": `, ",", ", ")
		message, call, scores, comma = spaced.Replace(message), spaced.Replace(call), spaced.Replace(scores), ", "
	}
	b := fmt.Appendf([]byte(`{"messages":[`), message, "user", quote(g.text(min(size/3, 120))))
	for len(b) < size-40 {
		switch b = append(b, comma...); {
		case size-len(b) < 200 || g.IntN(4) == 0:
			b = fmt.Appendf(b, scores, g.Float64(), g.NormFloat64(), g.Float64())
		case g.IntN(3) == 0:
			b = fmt.Appendf(b, call, g.Uint32(), g.word(), quote(g.text(20)), g.IntN(50))
		default:
			b = fmt.Appendf(b, message, "assistant", quote(g.text(20+g.IntN(140))))
		}
	}
	return string(b) + "]}"
}

// placeholder stands for an id in a body, and is overwritten by a new one for each request.
const placeholder = "@@@@@@@@@@@@@@@@"

// A template is a body with placeholders.
type template []byte

var lastID atomic.Uint64

// fill appends the body with new ids, which are as scattered as UUIDs.
func (t template) fill(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, t...)
	for rest := dst[start:]; ; {
		i := bytes.Index(rest, []byte(placeholder))
		if i < 0 {
			return dst
		}
		id := lastID.Add(1) * 0x9E3779B97F4A7C15
		hex.Encode(rest[i:], []byte{byte(id >> 56), byte(id >> 48), byte(id >> 40), byte(id >> 32), byte(id >> 24), byte(id >> 16), byte(id >> 8), byte(id)})
		rest = rest[i+len(placeholder):]
	}
}

// overhead is the size of a sealed record without its input and output.
const overhead = 750

// request returns a body for POST /v1/cers. more are further members, each with a comma after it.
func (g *generator) request(s shape, more string) template {
	room := s.size - overhead
	return fmt.Appendf(nil, `{%s"executionId":"%s","provider":"openai","model":"gpt-4o","prompt":"Answer the customer.",`+
		`"parameters":{"temperature":0.2,"maxTokens":1024,"topP":1,"seed":null},"input":%s,"output":%s}`, more, placeholder, g.content(room*2/3, s.structured), g.content(room/3, s.structured))
}

// requests returns different bodies of one shape, fewer for larger ones.
func (g *generator) requests(s shape, more string) []template {
	all := make([]template, max(4, min(64, (4<<20)/s.size)))
	for i := range all {
		all[i] = g.request(s, more)
	}
	return all
}

const sealedAt = "2027-01-02T10:00:00.000Z"

// seal takes a request's bytes to a record's, as the server does.
func seal(request []byte) []byte {
	d := must(intake.DefaultLimits.Record(request, "")).Draft
	d.Timestamp, d.CreatedAt = sealedAt, sealedAt
	return must(cer.Seal(d)).JSON
}

// records returns the sealed form of each request, placeholders and all, for the baselines to store.
func records(requests []template) []template {
	sealed := make([]template, len(requests))
	for i, r := range requests {
		sealed[i] = seal(r)
	}
	return sealed
}

// batch joins count of the requests into one NDJSON body.
func batch(requests []template, count int) template {
	var b template
	for i := range count {
		b = append(append(b, requests[i%len(requests)]...), '\n')
	}
	return b
}
